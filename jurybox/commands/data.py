"""Commands that bring files in and take them out."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import typer

from jurybox.commands.terminal import StudySlug, open_study, progress_bars, say, start
from jurybox.files import write_atomically
lazy from studies.exporting.filters import Filters
lazy from studies.exporting.run import export
lazy from studies.formats.rows import Reading
lazy from studies.importing.options import Options, Source, assignments
lazy from studies.importing.run import get_or_create_study, import_into

app = typer.Typer()
RaterKind = Literal["human", "judge", "gold"]


@app.command("import")
def import_(
    slug: StudySlug,
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Pairs, responses, labels, a set-up or an archive."),
    ],
    column: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=NAME", help="Which column holds a field.")
    ] = None,
    answer: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="What an answer means, as in 1=a.")
    ] = None,
    grades: Annotated[
        list[str] | None,
        typer.Option(metavar="BEST,...,WORST", help="The order of a new criterion's grades."),
    ] = None,
    task: Annotated[str, typer.Option(help="For a file without that column.")] = "",
    criterion: Annotated[str, typer.Option(help="For a file without that column.")] = "",
    rater_kind: Annotated[
        RaterKind | None, typer.Option(help="For a file without that column.")
    ] = None,
    simulated: Annotated[bool, typer.Option("--simulated", help="Mark the raters so.")] = False,
    ties: Annotated[bool | None, typer.Option(help="Whether new criteria allow a tie.")] = None,
    skip_unusable: Annotated[
        bool, typer.Option("--skip-unusable", help="Leave out answers that are no choice.")
    ] = False,
    more_votes: Annotated[
        bool, typer.Option("--more-votes", help="Add labels even if they equal stored ones.")
    ] = False,
    encoding: Annotated[str, typer.Option(help="UTF-8 unless told.")] = "",
    sheet: Annotated[str, typer.Option(help="For a workbook with several.")] = "",
    layout: Annotated[str, typer.Option(help="Another tool's format; usually recognised.")] = "",
    pairing: Annotated[
        Literal["none", "all", "baseline", "sample"] | None,
        typer.Option(help="How single responses to the same prompt are paired."),
    ] = None,
    baseline: Annotated[str, typer.Option(metavar="MODEL", help="Pair all against it.")] = "",
    per_prompt: Annotated[int, typer.Option(help="Pairs a prompt, in a sample.")] = 3,
    seed: Annotated[int, typer.Option(help="Of a sample.")] = 0,
    same_meaning: Annotated[
        bool, typer.Option("--same-meaning", help="A set-up's new wording only corrects the old.")
    ] = False,
    prompts_only: Annotated[
        bool, typer.Option("--prompts-only", help="For models to answer.")
    ] = False,
    random_sample: Annotated[
        bool, typer.Option("--random-sample", help="The labelled items were chosen at random.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check, and add nothing.")] = False,
) -> None:
    """Add pairs and labels to a study, all or nothing. Makes the study if need be."""
    start()

    columns = {name: field for field, name in assignments(column, "--column FIELD=NAME")}
    sources = [Source(file, str(file), Reading(encoding, sheet, layout, columns)) for file in files]
    options = Options(
        task=task,
        criterion=criterion,
        rater_kind=rater_kind or "",
        simulated=simulated,
        ties=ties,
        answers=dict(assignments(answer, "--answer OLD=NEW")),
        grades=grades or [],
        skip_unusable=skip_unusable,
        more_votes=more_votes,
        pairing=pairing or "",
        baseline=baseline,
        per_prompt=per_prompt,
        seed=seed,
        same_meaning=same_meaning,
        prompts_only=prompts_only,
        random_sample=random_sample,
        dry_run=dry_run,
    )
    with progress_bars() as bars:
        bar = bars.add_task("Importing", total=1)
        summary = import_into(
            lambda: get_or_create_study(slug),
            sources,
            options,
            lambda done: bars.update(bar, completed=done),
        )
    for line in [*summary.inferred, *(f"Left out {problem}" for problem in summary.left_out)]:
        say(line)
    print(f"A dry run, so nothing changed. It would have said: {summary}" if dry_run else summary)


@app.command("export")
def export_study(
    slug: StudySlug,
    what: Annotated[
        str, typer.Option(help="labels, pairs, consensus, preferences, battles, setup or archive.")
    ] = "labels",
    format: Annotated[
        str,
        typer.Option(
            help="csv, jsonl, json, parquet or xlsx. Default: the output's suffix, else jsonl for "
            "preferences and battles, else csv."
        ),
    ] = "",
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE")] = None,
    task: str = "",
    criterion: str = "",
    rater: str = "",
    rater_kind: RaterKind | None = None,
    model: Annotated[str, typer.Option(help="Only items with a response from it.")] = "",
    metadata: Annotated[str, typer.Option(metavar="KEY=VALUE", help="Only items with it.")] = "",
    search: Annotated[str, typer.Option(help="Only items whose texts hold this.")] = "",
    everything: Annotated[
        bool, typer.Option("--all", help="Also the labels that do not count.")
    ] = False,
    identities: Annotated[
        bool, typer.Option("--identities", help="Add crowd workers' own ids.")
    ] = False,
    conversational: Annotated[
        bool, typer.Option("--conversational", help="Preference data as lists of messages.")
    ] = False,
) -> None:
    """Write a study's labels, its pairs, its set-up, or all of it as an archive."""
    study = open_study(slug)
    filters = Filters(
        task=task,
        model=model,
        metadata=metadata,
        search=search,
        criterion=criterion,
        rater=rater,
        rater_kind=rater_kind or "",
        everything=everything,
        identities=identities,
        conversational=conversational,
    )
    by_name = output.suffix[1:].lower() if output else ""
    file = export(study, what, format or by_name, filters)
    write(file.chunks, output)
    if file.note:
        say(file.note)


def write(chunks: Iterable[bytes], output: Path | None) -> None:
    if output is None:
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.flush()
    elif output.exists() and not output.is_file():
        with output.open("wb") as device:
            device.writelines(chunks)
    else:
        write_atomically(chunks, output.resolve())
