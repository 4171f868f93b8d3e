"""This app's share of a study. See `studies.parts`."""

from judging.connections import connection_named
from judging.invalid_causes import fill_invalid_causes
from judging.judges import latest_judges
from judging.models import Budget, Call, Connection, Judge, Run, Score
from judging.schemas import JudgeValues, save_judges
from studies.models import Study
from studies.parts import Section, Table

TABLES = [
    Table(Judge, outside={"connection_id": ("connection__name", connection_named)}),
    Table(Budget),
    # Restoring an archive must never start spending.
    Table(
        Run,
        "judge__study",
        withheld={"follows": bool, "waived": bool},
        replaced={"state": {Run.State.RUNNING.value: Run.State.PAUSED.value}},
    ),
    Table(
        Call,
        "judge__study",
        replaced={"state": {Call.State.LEASED.value: Call.State.PENDING.value}},
    ),
    Table(Score, "judge__study"),
]


def after_restore(study: Study) -> None:
    """An older archive holds no causes of invalid replies."""
    fill_invalid_causes(Call.objects.filter(judge__study=study))


def after_undo() -> None:
    """An archive leaves a connection without an address for each that is unknown here."""
    Connection.objects.filter(url="", judges=None).delete()


def _in_order(study: Study) -> list[Judge]:
    """The newest versions. A panel follows its members, and is left out if the file lacks one."""
    listed = [*latest_judges(study, writers=True), *latest_judges(study)]
    names, kept = dict[str, str](), []
    for judge in sorted(listed, key=lambda judge: judge.pk if judge.members else 0):
        if all(member in names for member in judge.members):
            judge.members = [names[member] for member in judge.members]
            names[judge.title] = judge.name
            kept.append(judge)
    return kept


SETUP = Section(
    "judges",
    lambda: JudgeValues(many=True),
    _in_order,
    lambda study, judges: [save_judges(study, values) for values in judges],
)
