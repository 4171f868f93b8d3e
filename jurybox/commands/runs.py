"""Commands that run judges and writers."""

import time
from contextlib import suppress
from dataclasses import replace
from threading import Thread
from typing import Annotated, Any, Literal

import typer
lazy from django.conf import settings
lazy from django.core.exceptions import ObjectDoesNotExist

from jurybox.commands import terminal
from jurybox.commands.judges import app, judge
from jurybox.commands.terminal import StudySlug, given, open_study, say
from studies.errors import Refusal
from studies.plurals import format_count
lazy from judging import retries, runs, schemas
lazy from judging.judges import latest_judges
lazy from judging.models import Run
lazy from judging.progress import RunProgress, progress
lazy from jurybox.background import start_thread
lazy from studies.models import Study
lazy from studies.schemas import checked

_DELETED = "deleted"
Names = Annotated[
    list[str] | None, typer.Argument(metavar="[NAME...]", help="All of them unless told.")
]
Concurrency = Annotated[int | None, typer.Option(help="Calls at once; 8 at first.")]
Budget = Annotated[float | None, typer.Option(metavar="USD", help="A hard stop.")]
NoBudget = Annotated[bool, typer.Option("--no-budget", help="Even though there is a key.")]
Sample = Annotated[int | None, typer.Option(metavar="N", help="Only so many, at random.")]
Follow = Annotated[bool | None, typer.Option(help="Also take on what arrives later.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only estimate the calls and their cost.")]


@judge.command()
def run(
    slug: StudySlug,
    names: Names = None,
    concurrency: Concurrency = None,
    budget: Budget = None,
    no_budget: NoBudget = False,
    task: str | None = None,
    criterion: str | None = None,
    model: Annotated[str | None, typer.Option(help="Only items with a response from it.")] = None,
    metadata: Annotated[str | None, typer.Option(metavar="KEY=VALUE")] = None,
    labelled: Annotated[
        bool, typer.Option("--labelled", help="Only what people have labelled.")
    ] = False,
    sample: Sample = None,
    probes: Annotated[
        bool, typer.Option("--probes", help="The probes with known answers.")
    ] = False,
    repeats: Annotated[int | None, typer.Option(help="Times to ask each question.")] = None,
    follow: Follow = None,
    dry_run: DryRun = False,
) -> None:
    """Ask judges about every pair in both orders, and wait. Run it again to resume."""
    _run(slug, names, given(locals(), but=("slug", "names", "dry_run")), dry_run, writers=False)


@app.command()
def generate(
    slug: StudySlug,
    names: Names = None,
    concurrency: Concurrency = None,
    budget: Budget = None,
    no_budget: NoBudget = False,
    task: str | None = None,
    sample: Sample = None,
    pairing: Annotated[
        Literal["all", "baseline", "sample", "none"] | None, typer.Option(help="all unless told.")
    ] = None,
    baseline: Annotated[str | None, typer.Option(metavar="MODEL")] = None,
    per_prompt: Annotated[int | None, typer.Option(help="Pairs a prompt, in a sample.")] = None,
    follow: Follow = None,
    dry_run: DryRun = False,
) -> None:
    """Have writers answer the prompts, and pair their responses. `judge add --mode generate`
    adds one."""
    _run(slug, names, given(locals(), but=("slug", "names", "dry_run")), dry_run, writers=True)


@judge.command("retry")
def retry_invalid_calls(
    slug: StudySlug,
    name: str,
    max_tokens: Annotated[
        int | None,
        typer.Option(help="Its new token limit. By default it is raised if it cut replies off."),
    ] = None,
    budget: Annotated[
        float | None, typer.Option(metavar="USD", help="By default, what the last run has left.")
    ] = None,
    no_budget: NoBudget = False,
    concurrency: Concurrency = None,
) -> None:
    """Ask again the calls whose replies were invalid, and wait."""
    options = given(locals(), but=("slug", "name"))
    study = open_study(slug)
    (selected,) = latest_judges(study, [name])
    run_locally, previous_limit = not settings.REDIS_URL, selected.max_tokens
    values = checked(schemas.RetryValues(), options)
    started = retries.retry_invalid_calls(selected, **values, attended=run_locally)
    if selected.max_tokens != previous_limit:
        say(f"The token limit of {selected.title} is now {selected.max_tokens:,}.")
    _report(wait_for([started], run_locally))


@judge.command()
def cancel(slug: StudySlug, names: Names = None) -> None:
    """Drop the calls that are left, and stop following new items."""
    study = open_study(slug)
    chosen = runs.open_runs(study)
    if names:
        chosen = chosen.filter(judge__name__in=[one.name for one in latest_judges(study, names)])
    for one in chosen:
        runs.cancel_run(one)
    say(f"Cancelled: {', '.join(one.judge.title for one in chosen) or 'nothing was running'}.")


def _run(
    slug: str, names: list[str] | None, values: dict[str, Any], dry_run: bool, writers: bool
) -> None:
    study = open_study(slug)
    chosen, values = (
        latest_judges(study, names or [], writers),
        checked(schemas.RunValues(), values),
    )
    for one in runs.estimates(study, chosen, schemas.scope_from(values)):
        cost = "no prices given" if one.cost is None else f"about ${one.cost:,.2f}"
        line = (
            f"{one.judge}: {format_count(one.calls, 'call')}, about "
            f"{format_count(one.tokens_in, 'token')} in and {one.tokens_out:,} out, {cost}."
        )
        print(terminal.harmless(line)) if dry_run else say(line)
    if dry_run:
        return
    here = not settings.REDIS_URL
    started = runs.start_runs(study, chosen, attended=here, **schemas.run_options(values))
    _report(wait_for(started, here))


def _report(finished: list[RunProgress]) -> None:
    for ended in finished:
        print(terminal.harmless(f"{ended.judge}: {ended}"))
    advice = (count.advice for ended in finished for count in ended.invalid_causes)
    if unique_advice := " ".join(dict.fromkeys(advice)):
        say(f"{unique_advice} `jurybox judge retry` asks the calls with invalid replies again.")
    fail_on_trouble(finished)


def fail_on_trouble(finished: list[RunProgress]) -> None:
    troubles = [line for ended in finished for line in _troubles(ended)]
    if any(_troubles(ended) for ended in finished if ended.state != _DELETED):
        troubles.append("Once the cause is removed, run the command again to try what is left.")
    if troubles:
        raise Refusal("\n".join(troubles))


def wait_for(started: list[Run], here: bool) -> list[RunProgress]:
    """`here` has this process do the work."""
    ids = [run.pk for run in started]
    threads = {pk: start_thread("run", pk) for pk in ids if here}
    try:
        return _watch(started, threads)
    except KeyboardInterrupt:
        for pk in ids:
            runs.pause_run(pk)
        say("Waiting for the calls in flight, which are paid for. Ctrl-C again gives them up.")
        with suppress(KeyboardInterrupt):
            for thread in threads.values():
                thread.join()
        raise Refusal("Paused. Run the same command to go on.") from None


def _get_progress(run: Run, previous: RunProgress | None) -> RunProgress:
    """Return the progress of `run`, or its `previous` progress if its judge has been deleted."""
    try:
        return progress(run.pk)
    except ObjectDoesNotExist:
        if not Study.objects.filter(pk=run.judge.study_id).exists():
            raise Refusal("The run stopped, because its study was deleted.") from None
        message = f"The run stopped, because {run.judge.title} was deleted."
        if previous is None:
            raise Refusal(message) from None
        return replace(previous, state=_DELETED, message=message)


def _watch(started: list[Run], threads: dict[int, Thread]) -> list[RunProgress]:
    told: set[str] = set()
    latest: dict[int, RunProgress] = {}
    with terminal.progress_bars() as bars:
        bar_of = {run.pk: bars.add_task("", total=None) for run in started}
        while True:
            began = time.monotonic()
            working = {pk for pk, thread in threads.items() if thread.is_alive()}
            latest = {run.pk: _get_progress(run, latest.get(run.pk)) for run in started}
            states = list(latest.values())
            for one in states:
                spent = "" if one.spent is None else f" ${one.spent:,.2f}"
                said = f"{terminal.harmless(one.judge)} {one.settled:,}/{one.total:,}{spent}"
                bars.update(
                    bar_of[one.id], description=said, completed=one.settled, total=one.total
                )
                news = {one.message, *(error.message for error in one.errors)} - told - {""}
                # A stopped run says why at once, while its calls in flight are still recorded.
                is_active = one.state == "running" or (one.state != "done" and one.id in working)
                if is_active and len(told) < 20:
                    told |= news
                    for line in news:
                        say(line)
            running = {one.id for one in states if one.state == "running"}
            if not running and not working:
                return states
            if threads and running - working:
                raise Refusal("The run broke off. Run the same command to go on.")
            # Counting a large run takes a while, and must not compete with the run itself.
            until = time.monotonic() + min(max(0.1, 20 * (time.monotonic() - began)), 5)
            # Not `join`: if Ctrl-C lands in it, Python takes the thread for ended.
            while time.monotonic() < until and all(threads[pk].is_alive() for pk in working):
                time.sleep(0.05)


def _troubles(ended: RunProgress) -> list[str]:
    if ended.state == _DELETED:
        return [ended.message]
    if ended.state != "done" or ended.message:
        return [f"{ended.judge} is {ended.state}. {ended.message}".strip()]
    return [f"{ended.judge}, {error.calls:,} failed: {error.message}" for error in ended.errors]
