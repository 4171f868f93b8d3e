"""This app's share of a study. See `studies.parts`."""

from studies import models as m
from studies.errors import Refusal
from studies.formats import values
from studies.parts import Table
from studies.slices import stretches

TABLES = [
    # People are known by name on one installation only, so an archive grants nobody access.
    Table(m.Membership, archived=False),
    Table(m.TeamLink, archived=False),
    Table(m.Upload, archived=False),
    Table(m.Edit, archived=False),
    Table(m.PendingImport, archived=False),
    Table(m.Task),
    Table(m.LanguageModel),
    Table(m.Criterion),
    Table(m.Criterion.tasks.through, "criterion__study"),
    Table(m.Prompt, "task__study"),
    Table(m.Response, "prompt__task__study"),
    Table(m.Item),
    Table(m.Sample),
    Table(m.Drawn, "sample__study"),
    Table(m.Rater),
    Table(m.Label),
    Table(m.Comment, "label__study"),
]


def after_restore(study: m.Study) -> None:
    """The database does not know which choices a criterion has."""
    used = {
        row
        for labels in stretches(study.labels.all())
        for row in labels.values_list("criterion", "choice").distinct()
    }
    for criterion in study.criteria.all():
        names = criterion.categories
        sound = isinstance(names, list) and names == list(map(values.name, names))
        choices = {choice for pk, choice in used if pk == criterion.pk}
        if not sound or choices - criterion.choice_names.keys():
            raise Refusal(
                f"The archive is damaged: the choices of {criterion.name!r} do not add up."
            )
