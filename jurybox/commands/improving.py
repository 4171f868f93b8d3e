"""Commands that take a judge from half trusted to proven."""

import time
from threading import Thread
from typing import Annotated

import typer
lazy from django.conf import settings
lazy from django.core.exceptions import ObjectDoesNotExist
lazy from django.db import connection

from jurybox.commands.runs import Budget, Concurrency, NoBudget
from jurybox.commands.terminal import StudySlug, given, harmless, open_study, say
from studies.errors import Refusal
from studies.plurals import format_count
lazy from analysis.loading import Selection
lazy from improving import gate, rulings, samples, schemas, tuning, wording
lazy from improving.models import Tuning
lazy from improving.tuning import pause_tuning
lazy from improving.tuning_work import carry_out
lazy from judging.judges import latest_judges
lazy from studies.accounts import find_user
lazy from studies.models import Study
lazy from studies.schemas import checked

app = typer.Typer()
Annotators = Annotated[str, typer.Option(metavar="NAME,NAME", help="Everyone unless told.")]
User = Annotated[str | None, typer.Option(help="The administrator unless told.")]


@app.command()
def sample(
    slug: StudySlug,
    size: Annotated[int | None, typer.Option(min=0, help="Items to add to it.")] = None,
    user: User = None,
    crowd: Annotated[bool, typer.Option("--crowd", help="For annotators, not for you.")] = False,
    plan: Annotated[bool, typer.Option("--plan", help="Only say what labels would buy.")] = False,
) -> None:
    """Draw a random sample, and print the link at which to label it."""
    study = open_study(slug)
    if plan:
        if not (options := samples.plan(study).options):
            say("People have labelled every item already.")
        for one in options:
            print(
                f"{one.more:,} more: kappa to within about {one.kappa_reach:.2f} and a rate to "
                f"within {one.rate_reach * 100:.0f} points, for "
                f"{format_count(one.own_minutes, 'minute')} of your time or "
                f"{one.crowd_cost:,.2f} in pay."
            )
        return
    url = (
        samples.send_to_crowd(study, size)
        if crowd
        else samples.label_myself(study, find_user(user).username, size)
    )
    item_count = study.items.exclude(drawn=None).count()
    say(f"The sample has {format_count(item_count, 'item')}. With `jurybox serve` running, open:")
    print(url)


@app.command()
def tune(
    slug: StudySlug,
    judge: str,
    criterion: str = "",
    annotators: Annotators = "",
    budget: Budget = None,
    no_budget: NoBudget = False,
    concurrency: Concurrency = None,
    anyway: Annotated[bool, typer.Option("--anyway", help="Though the splits are small.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only plan it.")] = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="Give up an unfinished one.")] = False,
) -> None:
    """Teach a judge some people's taste, and test it on unseen prompts. Run it again to resume."""
    asked = given(locals(), but=("slug", "dry_run", "cancel"))
    study = open_study(slug)
    values, here = checked(schemas.TuningValues(), asked), not settings.REDIS_URL
    (start,) = latest_judges(study, [values.pop("judge")])
    found = tuning.unfinished(start)
    if cancel:
        if found:
            tuning.cancel_tuning(found)
        say("Cancelled." if found else "It was not being tuned.")
        return
    if dry_run or not found:
        planned = tuning.plan_tuning(start, criterion, annotators)
        if dry_run:
            print(harmless(f"{wording.plan(planned)} {planned.too_small}".strip()))
            return
        say(wording.plan(planned))
        found = tuning.start_tuning(start, **values, attended=here)
    else:
        if criterion not in ("", found.criterion.name) or annotators not in ("", found.annotators):
            raise Refusal(
                "Another tuning of it is unfinished. Finish it, or give it up (--cancel)."
            )
        here = here and (found.state == found.State.PAUSED or tuning.is_unattended(found))
        found = tuning.resume_tuning(found, budget, no_budget, here)
    try:
        _wait_for(found, here)
    except ObjectDoesNotExist:
        raise Refusal("The tuning stopped, because its study was deleted.") from None
    if found.state == found.State.PAUSED:
        raise Refusal(f"It is paused. {found.message} Run the same command to go on.")
    if found.state != found.State.DONE:
        raise Refusal(f"It is {found.state}. {found.message}".strip())
    print(harmless(wording.outcome(found)))


def _run_tuning_thread(tuning_id: int) -> None:
    try:
        carry_out(tuning_id)
    finally:
        connection.close()


def _wait_for(tuning: Tuning, here: bool) -> None:
    thread, told = Thread(target=_run_tuning_thread, args=[tuning.pk], daemon=True), None
    if here:
        thread.start()
    try:
        while tuning.state == tuning.State.RUNNING:
            if told != tuning.stage:
                told = tuning.stage
                say(f"{tuning.get_stage_display()}.")
            broke_off = here and not thread.is_alive()
            time.sleep(0.1)
            tuning.refresh_from_db(fields=["state", "stage"])
            if broke_off:
                pause_tuning(tuning, "The work broke off.")
    except KeyboardInterrupt:
        pause_tuning(tuning)
        say("Waiting for the calls in flight, which are paid for.")
    except tuning.DoesNotExist:
        pass  # The worker thread stops too. After it has, the refresh below raises this again.
    if here:
        thread.join()
    tuning.refresh_from_db()


@app.command()
def adjudicate(
    slug: StudySlug,
    pair: Annotated[str | None, typer.Argument(help="Without it, print the queue.")] = None,
    choice: Annotated[str, typer.Argument(help="Such as a, tie or b.")] = "",
    criterion: str = "",
    reason: str = "",
    user: User = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace or withdraw another expert's ruling.")
    ] = False,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Remove PAIR's ruling.")] = False,
    list_rulings: Annotated[
        bool, typer.Option("--rulings", help="Print the current rulings, then the former ones.")
    ] = False,
) -> None:
    """Set gold where people split or every judge opposes them. The votes stay."""
    if withdraw and (pair is None or choice or reason):
        raise typer.BadParameter("--withdraw takes PAIR, and no CHOICE or --reason.")
    if list_rulings and pair is not None:
        raise typer.BadParameter("--rulings takes no PAIR.")
    study = open_study(slug)
    if list_rulings:
        _print_rulings(study)
        return
    if pair is None:
        for one in rulings.queue(study):
            print(harmless(f"{one.pair}\t{one.criterion}\t{one.why}"))
        return
    expert, replaceable_ids = find_user(user).username, None if replace else ()
    if withdraw:
        ended = rulings.withdraw_ruling(study, expert, pair, criterion, replaceable_ids)
    else:
        result = rulings.rule(study, expert, pair, criterion, choice, reason, replaceable_ids)
        say(f"Ruled {result.ruling.choice_name} on {pair}.")
        ended = result.replaced
    for former in ended:
        say(rulings.describe_former_ruling(former))


def _print_rulings(study: Study) -> None:
    def print_row(*cells: str) -> None:
        print(harmless("\t".join(" ".join(cell.split()) for cell in cells)))

    for ruling in rulings.rulings(study):
        subject, reason = (ruling.item.key, ruling.criterion.name), rulings.get_reason(ruling)
        print_row(*subject, ruling.choice_name, ruling.rater.name, "current", reason)
    for former in rulings.list_former_rulings(study):
        subject = (former.item.key, former.criterion.name)
        print_row(*subject, former.choice, former.rater_name, former.outcome, former.reason)


@app.command()
def check(
    slug: StudySlug,
    judge: Annotated[str, typer.Option(metavar="NAME")],
    min_kappa: Annotated[float, typer.Option(metavar="K", help="For the interval's lower end.")],
    task: str = "",
    criterion: str = "",
    annotators: Annotators = "",
) -> None:
    """Gate on a judge: status 0 if its kappa surely reaches K, 3 if below, 4 if too little data."""
    study = open_study(slug)
    found = gate.check(study, judge, min_kappa, Selection(task, criterion, annotators=annotators))
    print(harmless("\n".join([f"{found.judge}: {found.outcome}.", *found.reasons])))
    raise typer.Exit({gate.PASSED: 0, gate.BELOW: 3, gate.UNSURE: 4}[found.outcome])
