"""A study's criteria as an import will leave them.

Annotators go on answering the old ones until it ends. Its labels need ids before that, so each new
criterion has a stand-in, which is asked of nobody.
"""

from collections.abc import Callable
from uuid import uuid4

from django.db import transaction

from studies import editing, slices
from studies.criteria import next_position
from studies.models import Criterion, Study

# How their names begin, and no other name can.
STAND_IN = " "


class CriteriaDraft:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._criteria = list(study.criteria.all())
        self._added: list[Criterion] = []
        # The ids that a set-up file's new criteria are to have, by position.
        self.reserved: dict[int, int] = {}

    def foresee(self, change: Callable[[Study], object]) -> None:
        stored = {one.pk for one in self._criteria}
        with slices.uncut(), transaction.atomic():
            change(self._study)
            self._criteria = list(self._study.criteria.all())
            transaction.set_rollback(True)
        for criterion in self._criteria:
            if criterion.pk not in stored:
                criterion.pk = self.reserved[criterion.position] = self._stand_in()

    def _stand_in(self) -> int:
        return self._study.criteria.create(name=STAND_IN + uuid4().hex, retired=True).pk

    def find(self, name: str) -> Criterion | None:
        return next((one for one in self._criteria if one.name.casefold() == name.casefold()), None)

    def add(self, criterion: Criterion) -> Criterion:
        criterion.pk, criterion.study = self._stand_in(), self._study
        self._added.append(criterion)
        return criterion

    def publish(self) -> list[str]:
        """Save the new criteria, and return notes for the import's summary."""
        notes = []
        for criterion in self._added:
            criterion.position = next_position(self._study)
            notes += editing.save_inferred_criterion(criterion)
        return notes
