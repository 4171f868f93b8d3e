"""One cell of a heatmap, and the items behind it."""

from dataclasses import dataclass, replace

import numpy as np
from django.http import Http404

from analysis.cell_rows import cell_rows
from analysis.estimates import Row
from analysis.loading import Selection, load
from analysis.stats.comparison import Comparison
from analysis.stats.conventions import Conventions
from analysis.stats.data import DUST, Array, shares
from analysis.stats.people import People
from analysis.stats.scopes import Scopes
from studies.models import Criterion, Rater, Study


@dataclass(frozen=True)
class Unit:
    item_id: int
    criterion: Criterion


class Cell:
    """A task or criterion of None stands for all of them."""

    def __init__(
        self,
        study: Study,
        judge: str,
        selection: Selection,
        conventions: Conventions,
    ) -> None:
        task, criterion = selection.task or None, selection.criterion or None
        self._conventions = conventions
        labels = load(study, selection.labels(study))
        judges = {
            rater.name: rater for rater in labels.raters.values() if rater.kind == Rater.Kind.JUDGE
        }
        families = [
            family
            for family in labels.families
            if judge in judges and judges[judge].pk in family.data.judges
        ]
        if judge not in judges:
            known = ", ".join(list(judges)[:30]) or "none"
            raise Http404(f"This study has no judge called {judge!r}. It has: {known}.")
        if not families:
            raise Http404(f"The judge {judge!r} has no labels under these filters.")
        self.judge, family = judges[judge], families[0]
        self._place = (
            task,
            criterion if criterion or family.data.pairwise else family.criteria[0].name,
        )
        votes = family.data.judges[self.judge.pk]
        self._family = replace(family, data=replace(family.data, judges={self.judge.pk: votes}))
        self._labels = replace(labels, families=[self._family])
        data = family.data
        people = People(data, Scopes(data), conventions)
        # Not mirrored, so that each count stands for items that can be opened.
        self._tables = Comparison.of(people, votes).table(people.standard.reference)
        self._votes = people.by_side.sum((1, 2))

    @property
    def choices(self) -> list[str]:
        if not self._family.data.pairwise:
            return self._family.criteria[0].categories
        return (
            ["First", "Tie", "Second"]
            if self._conventions.orientation == "shown"
            else ["A", "Tie", "B"]
        )

    @property
    def is_mirrored(self) -> bool:
        return self._family.data.pairwise and self._conventions.orientation == "mirrored"

    @property
    def confusion(self) -> Array:
        return self._tables.sum(0)

    def figures(self) -> Row:
        for row in cell_rows(self._labels, self._conventions)["agreement"]:
            if (row["task"], row["criterion"]) == self._place:
                return row
        raise Http404(f"The judge {self.judge.name!r} has no labels under these filters.")

    def units(self, said: int | None, voted: int | None) -> list[Unit]:
        """The items in one count of the matrix, those that weigh most in it first. With no
        count named, those on which the judge disagrees, most clearly first."""
        tables = self._tables
        if said is None or voted is None:
            weight = tables.sum((1, 2)) - np.einsum("ujj->u", tables[:, :-1])
            # Of those where people are unanimous, first those with the most people.
            order = weight + shares(tables.sum(1)).max(-1) / 100 + np.minimum(self._votes, 99) / 1e5
        elif said < tables.shape[1] and voted < tables.shape[2]:
            weight = order = tables[:, said, voted]
        else:
            raise Http404(
                f"The matrix has no count at said={said}, voted={voted}. said is from 0 to "
                f"{tables.shape[1] - 1}, and voted from 0 to {tables.shape[2] - 1}."
            )
        found = np.flatnonzero(weight > DUST)
        found = found[np.argsort(-order[found].round(9), kind="stable")]
        data, criteria = self._family.data, self._family.criteria
        places = zip(data.item[found].tolist(), data.criterion[found].tolist(), strict=True)
        return [Unit(item, criteria[criterion]) for item, criterion in places]
