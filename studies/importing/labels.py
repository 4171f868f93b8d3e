"""Stores an import's labels in batches, adding only those that the study lacks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import batched

from studies import bulk
from studies.formats.layouts import Layout
from studies.formats.rows import BadInput, quoted
from studies.importing.answers import Answers, Unusable
from studies.importing.draft import CriteriaDraft
from studies.importing.options import Options, Problem, Summary
from studies.importing.raters import RaterIndex
from studies.importing.records import LabelRecord
from studies.labels import NewLabel, record_labels
from studies.models import Label, Rater, Side, Study
from studies.slices import give_way

BATCH = 5_000
Vote = tuple[int, int, int]  # item, criterion, rater
# Exports give this name to majorities, and two pairs with the same texts can have different ones.
_POOLED_RATER = "consensus"
_A, _B = Side.A.value, Side.B.value
_OTHER_SIDE = (Side.UNKNOWN.value, _B, _A)


class Contradiction(Unusable):
    """A named person's second, different answer to the same question."""


@dataclass(slots=True)
class _FirstAnswer:
    side: int
    choice: int
    repeat: int | None
    file: str
    row: int


def _same_side(one: int, other: int) -> bool:
    """A side that is unknown may have been either."""
    return one == other or not one or not other


def _find_first_answer(
    earlier: tuple[_FirstAnswer, ...], side: int, record: LabelRecord
) -> _FirstAnswer | None:
    """Return the answer among `earlier` that `record` repeats or contradicts."""
    if record.purpose is not None and record.repeat is not None:
        # An export states which labels count, so only its very same label is a repetition.
        slot = (side, record.repeat)
        return next((answer for answer in earlier if (answer.side, answer.repeat) == slot), None)
    return next((answer for answer in earlier if _same_side(answer.side, side)), None)


class LabelWriter:
    """Rows have no key, and identical anonymous votes are separate votes. So each label that was
    stored before this import can answer for one row, and the rows that are left over are new."""

    def __init__(
        self,
        study: Study,
        options: Options,
        draft: CriteriaDraft,
        summary: Summary,
        complain: Callable[[BadInput], None],
    ) -> None:
        self._study, self._options, self._summary = study, options, summary
        self._draft, self._complain = draft, complain
        self.criteria: dict[str, Answers] = {}
        self.waiting: list[LabelRecord] = []
        self.sampled: set[int] = set()
        # What the waiting rows came from.
        self.file, self.layout = "", Layout()
        self._has_labels = study.labels.exists()
        self._items: dict[str, tuple[int, bool]] = {}
        self.raters = RaterIndex(study)
        self._next_repeat: dict[tuple[int, ...], int] = {}
        self._unmatched: dict[Vote, list[tuple[int, int, int]]] = {}
        self._added_beside_stored: dict[tuple[Vote, int], tuple[str, LabelRecord, bool]] = {}
        # Named people's and keys' ordinary answers in this import, one for each side shown.
        self._first_answers: dict[Vote, tuple[_FirstAnswer, ...]] = {}
        self.blind_repeat_count = 0
        # The pairs that the file holds in the other order. Without one, the order of its columns
        # says nothing, and these labels (id, vote, least repeat) are stored with an unknown side.
        self._swapped_items: set[int] = set()
        self._implied_a_first: list[tuple[int, Vote, int]] = []
        # The same labels of the import's earlier files.
        self._earlier_implied: list[tuple[int, Vote, int]] = []

    def flush(self) -> None:
        waiting = self.waiting.copy()
        self.waiting.clear()
        self._load_items({record.item for record in waiting} - self._items.keys())
        new: list[NewLabel] = []
        implied: list[tuple[int, int]] = []
        for record in waiting:
            try:
                if label := self._new_label(record):
                    if not label.shown_first and self._has_implied_side(record):
                        implied.append((len(new), record.repeat or 0))
                    new.append(label)
            except BadInput as problem:
                problem.row = record.row
                if isinstance(problem, Unusable):
                    problem.column = record.column
                self._complain(problem)
        if new:
            ids = record_labels(self._study.pk, new)
            self._implied_a_first += [
                (ids[index], new[index][:3], repeat) for index, repeat in implied
            ]
        self._summary.labels += len(new)

    def finish_file(self) -> bool:
        """Store the file's last labels. Return whether its rows gave the side shown first."""
        self.flush()
        implied, self._implied_a_first = self._implied_a_first, []
        swapped_items, self._swapped_items = self._swapped_items, set()
        if not swapped_items:
            self._earlier_implied += implied
            return False
        earlier, self._earlier_implied = self._earlier_implied, []
        for pk, vote, repeat in earlier:
            target = implied if vote[0] in swapped_items else self._earlier_implied
            target.append((pk, vote, repeat))
        for batch in batched(sorted(implied), BATCH, strict=False):
            give_way()
            rows = [(_A, self._take_repeat((*vote, _A), repeat), pk) for pk, vote, repeat in batch]
            bulk.update(Label, ["shown_first", "repeat"], rows)
        return True

    def _has_implied_side(self, record: LabelRecord) -> bool:
        return (
            record.has_implied_side
            and self.layout.rows_in_shown_order
            and record.rater.kind != "gold"
            and self._items[record.item][1]
        )

    def _take_repeat(self, slot: tuple[int, ...], least: int) -> int:
        repeat = max(self._next_repeat.get(slot, 0), least)
        self._next_repeat[slot] = repeat + 1
        return repeat

    def conflicts(self) -> Iterator[Problem]:
        """Rows that were added where a stored label is still unaccounted for."""
        for (vote, side), (file, record, is_reversed) in self._added_beside_stored.items():
            if self._list_unmatched(vote, side, is_reversed):
                cause = (
                    f"the study holds a different answer from {record.rater.name or 'this rater'} "
                    f"on {record.item!r}, {record.criterion!r}. Nothing is overwritten. "
                    "If this file holds further votes, say so (--more-votes)"
                )
                yield Problem(file, record.row, record.column, cause)

    def _load_items(self, keys: set[str]) -> None:
        if not keys:
            return
        found = bulk.fetch(
            self._study.items.filter(bulk.among("key", keys)).values_list("key", "id", "b")
        )
        self._items.update((key, (pk, b is not None)) for key, pk, b in found)
        if self._has_labels and found:
            labels = self._study.labels.model.objects.filter(item__in=[row[1] for row in found])
            columns = ("item", "criterion", "rater", "shown_first", "choice", "repeat")
            for row in bulk.fetch(labels.order_by("repeat").values_list(*columns)):
                self._next_repeat[row[:4]] = row[5] + 1
                if not self._options.more_votes:
                    self._unmatched.setdefault(row[:3], []).append(row[3:])

    def _new_label(self, record: LabelRecord) -> NewLabel | None:
        if record.item not in self._items:
            raise BadInput(f"no pair or item has the id {record.item!r}. Import it too, or first")
        item, is_pair = self._items[record.item]
        name = record.criterion.casefold()
        if name not in self.criteria:
            ties = False if self.layout.ties is False else None
            self.criteria[name] = Answers(
                self._draft, record.criterion, is_pair, self._options, record.offered, ties
            )
        answers = self.criteria[name]
        choice = answers.code(record.answer, is_pair, record.rater.kind == "judge")
        if self._options.random_sample and record.rater.kind != Rater.Kind.JUDGE:
            self.sampled.add(item)
        rater = self.raters.get_id(record.rater, is_exact=bool(record.offered))
        vote = (item, answers.criterion.id, rater)
        shown_first = record.shown_first if is_pair else 0
        score_a, score_b = record.score_a, record.score_b
        has_implied_side = self._has_implied_side(record)
        if record.is_swapped:
            choice, score_a, score_b = Side.B.translate(choice), score_b, score_a
            shown_first = _B if has_implied_side else _OTHER_SIDE[shown_first]
            if has_implied_side:
                self._swapped_items.add(item)
        likely_side = shown_first or (_A if has_implied_side else 0)
        first = None
        if self._votes_once(record):
            earlier = self._first_answers.get(vote, ())
            first = _find_first_answer(earlier, likely_side, record) if earlier else None
            if first is None:
                answer = _FirstAnswer(likely_side, choice, record.repeat, self.file, record.row)
                self._first_answers[vote] = (*earlier, answer)
        # A second answer must not be taken for the person's stored vote on the other order.
        stored_side = likely_side if first else shown_first
        if vote in self._unmatched and self._is_stored(vote, stored_side, choice, record):
            self._summary.known_labels += 1
            return None
        if rater in self.raters.at_work_here:
            # Their own answer on this item would find its place taken.
            raise BadInput(
                f"{self.raters.at_work_here[rater]!r} labels in this study, so a file cannot add "
                "labels in that name. Give these another"
            )
        purpose = record.purpose or 0
        if first:
            if record.repeat is not None and record.repeat != (first.repeat or 0):
                purpose = Label.Purpose.REPEAT.value
                self.blind_repeat_count += 1
            elif first.choice == choice:
                self._summary.merged_labels += 1
                return None
            else:
                raise self._describe_contradiction(record, first)
        repeat = self._take_repeat((*vote, shown_first), record.repeat or 0)
        return NewLabel(
            *vote,
            choice,
            shown_first,
            repeat,
            purpose,
            score_a,
            score_b,
            record.seconds,
            record.comment,
        )

    def _votes_once(self, record: LabelRecord) -> bool:
        """A named person or key has one vote on a pair in each order. A judge's further rows are
        repeated calls, which the analysis averages, and anonymous rows are different people's."""
        rater = record.rater
        return (
            rater.kind != "judge"
            and bool(rater.name or rater.identity)
            and not (record.purpose or self._options.more_votes or rater.name == _POOLED_RATER)
        )

    def _describe_contradiction(self, record: LabelRecord, first: _FirstAnswer) -> Contradiction:
        location = f"row {first.row}" + ("" if first.file == self.file else f" of {first.file}")
        rater = quoted(record.rater.name) if record.rater.name else "this worker"
        return Contradiction(
            f"{rater} gave a different answer on the same item and criterion in {location}"
        )

    def _list_unmatched(
        self, vote: Vote, side: int, is_reversed: bool
    ) -> list[tuple[int, int, int]]:
        """A row in the reverse order is always stored with its side, so it cannot be the source of
        a label with an unknown side."""
        return [
            label
            for label in self._unmatched[vote]
            if label[0] == side or (not is_reversed and _same_side(label[0], side))
        ]

    def _is_stored(self, vote: Vote, side: int, choice: int, record: LabelRecord) -> bool:
        is_reversed = record.is_swapped and self._has_implied_side(record)
        equal = [
            label
            for label in self._list_unmatched(vote, side, is_reversed)
            if label[1] == choice and record.repeat in (None, label[2])
        ]
        if equal:
            self._unmatched[vote].remove(min(equal, key=lambda label: (label[0] != side, label[0])))
        elif not record.repeat or record.repeat < self._next_repeat.get((*vote, side), 0):
            self._added_beside_stored.setdefault((vote, side), (self.file, record, is_reversed))
        return bool(equal)
