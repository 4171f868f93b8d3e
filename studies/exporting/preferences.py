"""TRL's preference data: the chosen and the rejected response of each pair with a winner."""

from typing import Any

import pyarrow as pa

from studies.exporting.consensus import Consensus, Tally
from studies.exporting.filters import Filters
from studies.exporting.omissions import describe_count
from studies.exporting.table import TURNS, Table, next_rows
from studies.exporting.votes import select_pair_criterion
from studies.models import Choice, Item, Study

_DECIDED = (Choice.A, Choice.B)


class PreferenceTable(Table):
    batch_size = 500

    def __init__(self, study: Study, filters: Filters) -> None:
        self._tally = Tally(study, select_pair_criterion(study, filters))
        items = self._tally.items
        # TRL takes one style a file, so one conversation makes them all conversations.
        self._conversational = (
            filters.conversational
            or items.exclude(prompt__history=[], a__history=[], b__history=[]).exists()
        )
        text = TURNS if self._conversational else pa.string()
        self.schema = pa.schema(
            {
                **dict.fromkeys(("prompt", "chosen", "rejected"), text),
                **dict.fromkeys(
                    ("task", "preference", "criterion", "rater", "rater_kind"), pa.string()
                ),
                "simulated": pa.bool_(),
            }
        )

    def describe_omissions(self) -> list[str]:
        tie_count = sum(consensus.choice not in _DECIDED for consensus in self._tally.every())
        return [
            *self._tally.describe_omissions(pairs_only=True),
            *describe_count("Pairs left out for a tie or no majority", tie_count),
        ]

    def page(self, after: int, limit: int) -> tuple[pa.RecordBatch, int | None]:
        whole = self._tally.items.select_related("task", "prompt", "a", "b")
        found, following = next_rows(whole, after, limit)
        items = {item.pk: item for item in found}
        decided = (one for one in self._tally.of(list(items)) if one.choice in _DECIDED)
        rows = [self._cells(items[one.item_id], one) for one in decided]
        return pa.RecordBatch.from_pylist(rows, self.schema), following

    def _cells(self, item: Item, consensus: Consensus) -> dict[str, Any]:
        responses = item.responses if consensus.choice == Choice.A else item.responses[::-1]
        parts = zip(("prompt", "chosen", "rejected"), (item.prompt, *responses), strict=True)
        return {
            **{name: part.turns if self._conversational else part.text for name, part in parts},  # type: ignore[attr-defined]
            "task": item.task.name,
            "preference": item.prompt.preference,
            "criterion": consensus.criterion.name,
            "rater": "consensus",
            "rater_kind": consensus.kind,
            "simulated": consensus.simulated,
        }
