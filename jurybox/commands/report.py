"""Commands that report on a study."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
lazy import orjson

from jurybox.commands.data import write
from jurybox.commands.terminal import StudySlug, harmless, open_study, say, start
lazy from analysis.loading import Selection
lazy from analysis.presenting import document
lazy from analysis.report import build_report
lazy from analysis.simulate import simulate
lazy from analysis.stats.conventions import Conventions

app = typer.Typer()


@app.command()
def report(
    slug: StudySlug,
    as_json: Annotated[bool, typer.Option("--json", help="Every figure, as JSON.")] = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="All of it, as one page.")
    ] = None,
    part: Annotated[
        list[str] | None, typer.Option(help="Only this table, such as leaderboard.")
    ] = None,
    invalid: Annotated[
        Literal["wrong", "tie", "drop"], typer.Option(help="What a reply with no verdict is.")
    ] = "wrong",
    orders: Annotated[
        Literal["net", "each", "agree", "tie"], typer.Option(help="How the two orders combine.")
    ] = "net",
    reference: Annotated[
        Literal["each", "majority", "mean", "gold", "adjudicated"],
        typer.Option(help="What judges are held to."),
    ] = "each",
    ties: Annotated[Literal["keep", "drop"], typer.Option(help="Whether ties count.")] = "keep",
    orientation: Annotated[
        Literal["mirrored", "stored", "shown"], typer.Option(help="What A and B stand for.")
    ] = "mirrored",
    task: str = "",
    criterion: str = "",
    model: Annotated[str, typer.Option(help="Only items with a response from it.")] = "",
    metadata: Annotated[str, typer.Option(metavar="KEY=VALUE")] = "",
    annotators: Annotated[str, typer.Option(metavar="NAME,NAME", help="Only their votes.")] = "",
) -> None:
    """Show how well each judge agrees with people, by task and criterion, and why."""
    study = open_study(slug)
    conventions, selection = (
        Conventions(invalid, orders, reference, ties, orientation),
        Selection(task, criterion, model, "", metadata, annotators),
    )
    built = build_report(study, conventions, selection, () if html else part or ())
    if html:
        write(document.html_report(study, built).chunks, html)
        say(f"Wrote {html}.")
    if as_json:
        sys.stdout.buffer.write(orjson.dumps(built, option=orjson.OPT_INDENT_2) + b"\n")
    elif not html:
        print(harmless("\n".join(document.plain_text(built))))


@app.command("simulate")
def simulate_study(
    slug: StudySlug,
    prompts: int = 200,
    tasks: int = 2,
    size: Annotated[float, typer.Option(help="Of each planted bias.")] = 0.15,
    labelled: Annotated[
        float, typer.Option(help="The share of items that simulated people label.")
    ] = 1,
    grading: Annotated[
        bool, typer.Option("--grading", help="Single responses, not pairs.")
    ] = False,
    seed: int = 0,
) -> None:
    """Make a study of simulated raters with planted truths, and print what was planted."""
    start()
    for judge, planted in simulate(slug, prompts, tasks, size, labelled, grading, seed).items():
        print(f"{judge}: {planted}")
