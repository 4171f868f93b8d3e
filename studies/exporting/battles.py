"""Chatbot Arena's battles: a row for each vote on one criterion, with both conversations.

FastChat's `elo_analysis.py` reads a JSON array, sorts it by `tstamp`, and keeps the rows whose
`anony` is true.
"""

from itertools import count
from typing import Any

import pyarrow as pa
from django.db.models import Q

from studies.exporting.filters import Filters
from studies.exporting.omissions import describe_count, describe_vote_selection
from studies.exporting.table import TURNS, Table, next_rows
from studies.exporting.votes import select_pair_criterion
from studies.labels import settled_id
from studies.models import Choice, Item, Label, Study

_WINNERS: dict[int, str] = {
    Choice.A: "model_a",
    Choice.B: "model_b",
    Choice.TIE: "tie",
    Choice.BOTH_BAD: "tie (bothbad)",
}


class BattleTable(Table):
    batch_size = 500
    schema = pa.schema(
        {
            **dict.fromkeys(("question_id", "model_a", "model_b", "winner", "judge"), pa.string()),
            "turn": pa.int64(),
            **dict.fromkeys(("conversation_a", "conversation_b"), TURNS),
            **dict.fromkeys(
                ("task", "preference", "criterion", "rater_kind", "shown_first"), pa.string()
            ),
            "simulated": pa.bool_(),
            "tstamp": pa.int64(),
            "anony": pa.bool_(),
        }
    )

    def __init__(self, study: Study, filters: Filters) -> None:
        self._study, self._filters = study, select_pair_criterion(study, filters)
        self._labels = self._filters.labels(study).filter(id__lte=settled_id(study.pk))
        self._votes = self._labels.exclude(choice=Choice.INVALID)
        # A label has no time, so `tstamp` gives only the order in which the votes were stored.
        self._positions = count(1)

    def describe_omissions(self) -> list[str]:
        unnamed = self._votes.filter(Q(item__a__model=None) | Q(item__b__model=None))
        return [
            *describe_vote_selection(self._study, self._filters, self._labels),
            *describe_count("Battles with an unnamed model, unfit for a ranking", unnamed.count()),
        ]

    def page(self, after: int, limit: int) -> tuple[pa.RecordBatch, int | None]:
        votes = self._votes.prefetch_related("criterion", "rater")
        labels, following = next_rows(votes, after, limit)
        items = Item.objects.whole().in_bulk({label.item_id for label in labels})
        rows = [
            _cells(items[label.item_id], label) | {"tstamp": next(self._positions)}
            for label in labels
        ]
        return pa.RecordBatch.from_pylist(rows, self.schema), following


def _cells(item: Item, label: Label) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for side, response in zip("ab", item.responses, strict=True):
        cells[f"model_{side}"] = response.model.name if response.model else ""
        cells[f"conversation_{side}"] = item.prompt.turns + response.turns
    return cells | {
        "question_id": item.key,
        "winner": _WINNERS[label.choice],
        "judge": label.rater.name,
        "turn": sum(turn["role"] == "user" for turn in cells["conversation_a"]),
        "task": item.task.name,
        "preference": item.prompt.preference,
        "criterion": label.criterion.name,
        "rater_kind": label.rater.kind,
        "shown_first": label.get_shown_first_display(),
        "simulated": label.rater.simulated,
        # Jurybox hides the models' names. An imported battle may say that its voter saw them.
        "anony": item.metadata.get("anony") is not False,
    }
