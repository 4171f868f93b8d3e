"""What all of a study's annotators share. Each process reads it once for each revision."""

from collections import defaultdict
from functools import cached_property, lru_cache
from typing import NamedTuple

from annotation.models import Invitation, Turn
from studies.criteria import active_criteria, applies
from studies.models import Choice, Criterion, Item, Label, PendingImport, Rater
from studies.models.items import ASIDE

# For each person on a crowd platform, unless the researcher says otherwise.
_USUAL = {Turn.Kind.CHECK: 3, Turn.Kind.ATTENTION: 2, Turn.Kind.REPEAT: 2}


class Known(NamedTuple):
    choice: int
    explanation: str


class Desk:
    def __init__(self, invitation: Invitation) -> None:
        self.invitation, self.study = invitation, invitation.study
        self.criteria = active_criteria(invitation.pk)
        # The part of the page that is the same for every unanswered item, in each of its forms.
        self.blank_controls: dict[tuple, str] = {}
        self._asked: dict[tuple[int, bool], list[Criterion]] = {}

    @property
    def is_open(self) -> bool:
        """With no active criterion a study counts as paused, so that nobody's visit ends between
        the removal of one question and the addition of the next."""
        return self.invitation.is_open and bool(self.criteria)

    @cached_property
    def item_count(self) -> int:
        return self.study.seats.values("item").distinct().count()

    def criteria_for(self, task_id: int, is_pair: bool) -> list[Criterion]:
        if (task_id, is_pair) not in self._asked:
            self._asked[task_id, is_pair] = [
                one for one in self.criteria if applies(one, task_id, is_pair)
            ]
        return self._asked[task_id, is_pair]

    @cached_property
    def _aside(self) -> dict[int, Item]:
        return (
            self.study.items.filter(ASIDE)
            .exclude(purpose=Item.Purpose.PROBE)
            .exclude(PendingImport.hidden(self.study.pk, Item))
            .order_by("id")
            .in_bulk()
        )

    @cached_property
    def gold_answers(self) -> dict[int, dict[int, Known]]:
        """The gold answers of practice and check items, by item and criterion, retired or not."""
        gold = Label.objects.filter(item__in=list(self._aside), rater__kind=Rater.Kind.GOLD)
        gold = gold.exclude(PendingImport.hidden(self.study.pk, Label))
        answers: dict[int, dict[int, Known]] = defaultdict(dict)
        rows = gold.exclude(choice=Choice.INVALID).order_by("item", "id")
        for item_id, criterion, choice, why in rows.values_list(
            "item", "criterion", "choice", "comment__text"
        ):
            answers[item_id][criterion] = Known(choice, why or "")
        return dict(answers)

    @cached_property
    def known(self) -> dict[int, dict[int, Known]]:
        """The `gold_answers` on the criteria that each item is asked now."""
        known = {}
        for item_id, answers in self.gold_answers.items():
            item = self._aside[item_id]
            asked_ids = {
                criterion.pk for criterion in self.criteria_for(item.task_id, item.is_pair)
            }
            if criterion_ids := asked_ids & answers.keys():
                known[item_id] = {pk: answers[pk] for pk in criterion_ids}
        return known

    def with_purpose(self, purpose: str) -> list[Item]:
        return [self._aside[pk] for pk in self.known if self._aside[pk].purpose == purpose]

    @cached_property
    def extras(self) -> dict[Turn.Kind, int]:
        """How many of each kind are mixed in with one quota."""
        invitation = self.invitation
        chosen = (invitation.checks, invitation.attention_checks, invitation.repeats)
        counts = {
            kind: usual * invitation.on_platform if count is None else count
            for (kind, usual), count in zip(_USUAL.items(), chosen, strict=True)
        }
        spare = max(len(self.with_purpose(Item.Purpose.CHECK)) - invitation.qualifying, 0)
        return counts | {Turn.Kind.CHECK: min(counts[Turn.Kind.CHECK], spare)}


@lru_cache(maxsize=64)
def desk_at(study_id: int, revision: int) -> Desk:
    return Desk(Invitation.objects.select_related("study").get(pk=study_id))
