"""One label for each item and criterion: what more than half of its votes say."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa
from django.db.models import Exists, OuterRef

from studies import bulk
from studies.criteria import write_offered
from studies.exporting.filters import Filters
from studies.exporting.omissions import describe_count, describe_vote_selection
from studies.exporting.table import Table, next_rows
from studies.exporting.votes import by_people_unless_told
from studies.models import Choice, Criterion, Item, Rater, Study


class Consensus(NamedTuple):
    item_id: int
    criterion: Criterion
    votes: Counter[int]
    kind: str
    simulated: bool

    @property
    def choice(self) -> int | None:
        ((choice, count),) = self.votes.most_common(1)
        return choice if 2 * count > self.votes.total() else None


class Tally:
    def __init__(self, study: Study, filters: Filters) -> None:
        filters = by_people_unless_told(filters)
        self.items = filters.items(study)
        self._labels = filters.any_labels(study).exclude(choice=Choice.INVALID)
        self._criteria = {criterion.pk: criterion for criterion in study.criteria.all()}
        self._study, self._filters = study, filters

    def describe_omissions(self, pairs_only: bool = False) -> list[str]:
        """Describe the labels that are not votes, and the study items that have no vote."""
        study, filters = self._study, self._filters
        unvoted = filters.select_items(study).filter(
            ~Exists(self._labels.filter(item=OuterRef("pk"))), purpose=Item.Purpose.STUDY
        )
        if pairs_only:
            unvoted = unvoted.exclude(b=None)
        return [
            *describe_vote_selection(study, filters, filters.labels(study)),
            *describe_count("Items left out for having no vote", unvoted.count()),
        ]

    def every(self) -> Iterator[Consensus]:
        after: int | None = 0
        while after is not None:
            ids, after = next_rows(self.items.values_list("id", named=True), after, 5_000)
            yield from self.of([row.id for row in ids])

    def of(self, item_ids: list[int]) -> Iterator[Consensus]:
        labels = self._labels.filter(bulk.among("item", item_ids))
        rows = sorted(bulk.fetch(labels.values_list("item", "criterion", "id", "rater", "choice")))
        raters = self._study.raters.filter(bulk.among("id", {row[3] for row in rows})).in_bulk()
        units: dict[tuple[int, int], dict[Any, tuple[Rater, int]]] = defaultdict(dict)
        for item, criterion, label, rater_id, choice in rows:
            rater = raters[rater_id]
            # As in the report, a named person has one vote, and a judge one in each order.
            once = rater.name and rater.kind == Rater.Kind.HUMAN
            units[item, criterion].setdefault(rater if once else label, (rater, choice))
        for (item, criterion), votes in units.items():
            voters, choices = zip(*votes.values(), strict=True)
            simulated = any(voter.simulated for voter in voters)
            yield Consensus(
                item, self._criteria[criterion], Counter(choices), voters[0].kind, simulated
            )


class ConsensusTable(Table):
    batch_size = 2_000
    schema = pa.schema(
        {
            **dict.fromkeys(
                ("pair", "task", "criterion", "rater", "rater_kind", "choice"), pa.string()
            ),
            "votes": pa.int64(),
            "share": pa.float64(),
            "mean": pa.float64(),
            "simulated": pa.bool_(),
            "offered": pa.string(),
        }
    )

    def __init__(self, study: Study, filters: Filters) -> None:
        self._tally = Tally(study, filters)

    def describe_omissions(self) -> list[str]:
        split_count = sum(consensus.choice is None for consensus in self._tally.every())
        return [
            *self._tally.describe_omissions(),
            *describe_count("Left out for having no majority", split_count),
        ]

    def page(self, after: int, limit: int) -> tuple[pa.RecordBatch, int | None]:
        named = self._tally.items.values_list("id", "key", "task__name", named=True)
        items, following = next_rows(named, after, limit)
        places = {pk: {"pair": key, "task": task} for pk, key, task in items}
        rows = [
            places[one.item_id] | _cells(one)
            for one in self._tally.of(list(places))
            if one.choice is not None
        ]
        return pa.RecordBatch.from_pylist(rows, self.schema), following


def _cells(consensus: Consensus) -> dict[str, Any]:
    criterion, votes = consensus.criterion, consensus.votes
    names = criterion.choice_names
    scored = criterion.kind == Criterion.Kind.SCORE
    return {
        "criterion": criterion.name,
        "rater": "consensus",
        "rater_kind": consensus.kind,
        "choice": names[consensus.choice or 0],
        "votes": votes.total(),
        "share": max(votes.values()) / votes.total(),
        "mean": sum(int(names[code]) for code in votes.elements()) / votes.total()
        if scored
        else None,
        "simulated": consensus.simulated,
        "offered": write_offered(criterion),
    }
