"""Commands about a judge's versions, its drift and its card."""

from pathlib import Path
from typing import Annotated

import typer
lazy from django.conf import settings

from jurybox.commands.data import write
from jurybox.commands.judges import judge
from jurybox.commands.runs import Budget, Concurrency, NoBudget, fail_on_trouble, wait_for
from jurybox.commands.terminal import StudySlug, given, harmless, open_study, say
lazy from improving import cards, changes, drift, schemas, wording
lazy from improving.cards import card_file
lazy from judging import judges
lazy from judging.judges import latest_judges
lazy from judging.models import Judge
lazy from studies.schemas import checked


def _open(slug: str, name: str) -> Judge:
    study = open_study(slug)
    return latest_judges(study, [name])[0]


@judge.command()
def diff(
    slug: StudySlug,
    name: str,
    against: Annotated[str | None, typer.Option(help="The version before it unless told.")] = None,
    annotators: Annotated[str, typer.Option(metavar="NAME,NAME")] = "",
) -> None:
    """Show how a version's prompt and agreement differ, and the items that it fixed and broke."""
    version, other = _open(slug, name), _open(slug, against) if against else None
    compared = changes.compare_versions(version, other, annotators)
    lines = [f"--- {compared['before']}", f"+++ {compared['after']}", *compared["diff"], ""]
    for row in compared["changes"]:
        lines.append(
            f"On {row['criterion'] or 'all comparisons'}, {wording.change(row)}: {row['outcome']}."
        )
        lines += [
            f"{what.capitalize()}: "
            f"{', '.join(dict.fromkeys(unit['pair'] for unit in row[what])) or 'none'}"
            for what in ("fixed", "broken")
        ]
    lines += ["They have no item in common that people have labelled."] * (not compared["changes"])
    print(harmless("\n".join(lines)))


@judge.command()
def adopt(slug: StudySlug, name: Annotated[str, typer.Argument(metavar="NAME@VERSION")]) -> None:
    """Use a candidate that tuning did not show to be better."""
    version = _open(slug, name)
    judges.adopt(version)
    say(f"{version.name} stands for {_open(slug, version.name).title}.")


@judge.command("drift")
def recheck(
    slug: StudySlug,
    name: str,
    sample: Annotated[int | None, typer.Option(metavar="N", help="200 items unless told.")] = None,
    budget: Budget = None,
    no_budget: NoBudget = False,
    concurrency: Concurrency = None,
) -> None:
    """Ask a judge again: status 3 if its model has drifted, 4 if there is too little data."""
    asked = given(locals(), but=("slug", "name"))
    version = _open(slug, name)
    here = not settings.REDIS_URL
    run = drift.start_recheck(version, **checked(schemas.RecheckValues(), asked), attended=here)
    fail_on_trouble(wait_for([run], here))
    rows = drift.drift(run)
    for row in rows:
        print(harmless(f"{row['criterion'] or 'All comparisons'}. {wording.drift(row)}"))
    found = {row["drifted"] for row in rows}
    raise typer.Exit(3 if True in found else 0 if found == {False} else 4)


@judge.command()
def card(
    slug: StudySlug,
    name: str,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE")] = None,
) -> None:
    """Write a judge's exact prompt and settings, with the evidence for and against it."""
    version = _open(slug, name)
    write(card_file(version).chunks, output)


@judge.command("import")
def import_card(
    slug: StudySlug,
    file: Annotated[Path, typer.Argument(metavar="CARD")],
    connection: Annotated[str, typer.Option(help="Where the card's model is served.")],
    name: Annotated[str, typer.Option(help="The card's own unless told.")] = "",
) -> None:
    """Add the judge that a card describes."""
    study = open_study(slug)
    with file.open("rb") as opened:
        read = cards.read_card(opened.read(cards.MAX_BYTES + 1))
    saved, notes = cards.import_card(study, read, connection, name)
    say(" ".join([f"Saved {saved.title}.", *notes]))
