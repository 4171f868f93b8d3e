"""`import_into`, the one way that anything enters a study."""

from collections.abc import Callable, Sequence

from studies import bulk, editing, slices
from studies.errors import Refusal
from studies.importing.draft import CriteriaDraft
from studies.importing.options import Options, Progress, Source, Summary
from studies.importing.tables import TableImport
from studies.importing.whole import whole
from studies.lifecycle import create_study
from studies.models import Item, Label, Sample, Study
from studies.sampling import record_sample
lazy from studies.archive import restore_archive
lazy from studies.setup_file import SetupFile

_MANY_ROWS = 10_000


def import_files(
    study: Study, sources: Sequence[Source], options: Options | None = None
) -> Summary:
    return import_into(lambda: study, sources, options or Options())


def get_or_create_study(slug: str) -> Study:
    """On PostgreSQL a study is invisible until its first import commits. A concurrent import
    waits for that on the unique index of `slug`, and then uses the same study."""
    studies = Study.objects.filter(slug=slug)
    try:
        return studies.first() or create_study(slug)
    except Refusal:
        if study := studies.first():
            return study
        raise


def import_into(
    find_study: Callable[[], Study],
    sources: Sequence[Source],
    options: Options,
    progress: Progress = lambda share: None,
    finish: Callable[[Summary], None] = lambda summary: None,
) -> Summary:
    """Add what the files hold, or raise a `Refusal` and add nothing. `find_study` may make the
    study, and what `finish` writes is committed with the data."""
    with whole(find_study, keep=not options.dry_run) as study:
        tasks, models = study.tasks.count(), study.language_models.count()
        summary = _import(study, sources, options, progress)
        summary.tasks = study.tasks.count() - tasks
        summary.models = study.language_models.count() - models
        if summary.items + summary.labels >= _MANY_ROWS:
            bulk.refresh_statistics(Item, Label)
        if not options.dry_run:
            finish(summary)
    if options.dry_run:
        finish(summary)
    progress(1)
    return summary


def _import(
    study: Study, sources: Sequence[Source], options: Options, progress: Progress
) -> Summary:
    tables = [source for source in sources if source.kind == "table"]
    others = [source for source in sources if source.kind != "table"]
    if len(others) > 1 or (tables and others and others[0].kind == "archive"):
        raise Refusal("Import one set-up file at a time, and an archive by itself.")
    if others and others[0].kind == "archive":
        return restore_archive(study, others[0], progress)
    setup, draft = None, CriteriaDraft(study)
    if others:
        # Labels need the file's criteria, and its invitation needs the items.
        setup = SetupFile(others[0], options.same_meaning)
        setup.add_tasks(study)
        draft.foresee(setup.apply_questions)
    reading = TableImport(study, options, draft, progress)
    summary = reading.run(tables)
    slices.begin_last_slice()
    reading.updates.publish()
    if setup:
        said = setup.apply_questions(study, draft.reserved)
        summary.inferred[:0] = [f"{others[0].name}: the study's set-up was applied.", *said]
        summary.inferred += editing.describe_incomplete_answers(study)
    summary.inferred += draft.publish()
    if reading.sampled:
        record_sample(study, Sample.Method.DECLARED, reading.sampled)
    if setup:
        setup.apply_rest(study)
    return summary
