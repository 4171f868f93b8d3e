"""Labels as a table that a re-import counts in the same way."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import Q

from studies import bulk
from studies.criteria import write_offered
from studies.exporting.filters import Filters
from studies.exporting.omissions import describe_uncounted_labels
from studies.exporting.table import Table
from studies.integer_columns import SMALL_COLUMNS, Integers, read_page, unpack
from studies.labels import settled_id
from studies.models import Comment, Item, Label, Side, Study

_TEXT = pa.string()
_NUMBERS = ("score_a", "score_b", "seconds")
_SCHEMA = pa.schema(
    {
        **dict.fromkeys(
            ("pair", "criterion", "rater", "rater_kind", "choice", "shown_first"), _TEXT
        ),
        **dict.fromkeys(_NUMBERS, pa.float64()),
        "repeat": pa.int64(),
        "purpose": _TEXT,
        "simulated": pa.bool_(),
        "excluded": pa.bool_(),
        "comment": _TEXT,
        "task": _TEXT,
        "offered": _TEXT,
    }
)
_CODES = 100  # more than any criterion has choices, so criterion and choice make one number


def _look_up(keys: Any, rows: Sequence[Sequence[Any]], *types: pa.DataType) -> list[pa.Array]:
    """For each key, the other cells of the row that starts with it; null where there is none."""
    ids, *columns = zip(*rows, strict=True) if rows else [()] * (len(types) + 1)
    positions = pc.index_in(keys, pa.array(ids, pa.int64()))
    return [
        pa.array(cells, type).take(positions) for cells, type in zip(columns, types, strict=True)
    ]


class LabelTable(Table):
    batch_size = 40_000

    def __init__(self, study: Study, filters: Filters) -> None:
        self._study, self._filters = study, filters
        # Fixed before the names are read, so that every label in range finds its rater.
        self._labels = filters.labels(study).filter(id__lte=settled_id(study.pk)).order_by("id")
        self.schema = _SCHEMA.append(pa.field("worker", _TEXT)) if filters.identities else _SCHEMA
        criteria = list(study.criteria.all())
        self._criteria = [(criterion.pk, criterion.name) for criterion in criteria]
        self._offered = [(criterion.pk, write_offered(criterion)) for criterion in criteria]
        self._choices = [
            (criterion.pk * _CODES + code, name)
            for criterion in criteria
            for code, name in criterion.choice_names.items()
        ]
        self._tasks = list(study.tasks.values_list("id", "name"))
        self._raters = list(
            study.raters.values_list("id", "name", "kind", "simulated", "excluded", "identity")
        )

    def describe_omissions(self) -> list[str]:
        return describe_uncounted_labels(self._study, self._filters)

    def page(self, after: int, limit: int) -> tuple[pa.RecordBatch, int | None]:
        columns = ("item", "criterion", "rater", SMALL_COLUMNS)
        stored = read_page(self._labels, after, limit + 1, *columns)
        following = int(stored[0, limit - 1]) if stored.shape[1] > limit else None
        if not stored.size:
            return pa.RecordBatch.from_pylist([], self.schema), None
        return pa.RecordBatch.from_pydict(self._named(*stored[:, :limit]), self.schema), following

    def _named(
        self, pk: Integers, item: Integers, criterion: Integers, rater: Integers, small: Integers
    ) -> dict[str, pa.Array]:
        choice, side, purpose, repeat = unpack(small)
        span = (int(pk[0]), int(pk[-1]))
        items = Item.objects.filter(bulk.among("id", pc.unique(item).to_pylist()))
        comments = Comment.objects.filter(label__id__range=span, label__study=self._study)
        # Apart, since SQLite would round these if it made text of them.
        numbers = self._labels.filter(~Q(**dict.fromkeys(_NUMBERS)), id__range=span).values_list(
            "id", *_NUMBERS
        )
        named = dict(
            zip(_NUMBERS, _look_up(pk, bulk.fetch(numbers), *[pa.float64()] * 3), strict=True)
        )
        named["pair"], task = _look_up(
            item, bulk.fetch(items.values_list("id", "key", "task")), _TEXT, pa.int64()
        )
        named |= zip(
            ("rater", "rater_kind", "simulated", "excluded", "worker"),
            _look_up(rater, self._raters, _TEXT, _TEXT, pa.bool_(), pa.bool_(), _TEXT),
            strict=True,
        )
        for name, keys, rows in (
            ("task", task, self._tasks),
            ("criterion", criterion, self._criteria),
            ("offered", criterion, self._offered),
            ("choice", criterion * _CODES + choice, self._choices),
            ("shown_first", side, Side.choices[1:]),
            ("purpose", purpose, Label.Purpose.choices),
            ("comment", pk, bulk.fetch(comments.values_list("label", "text"))),
        ):
            (named[name],) = _look_up(keys, rows, _TEXT)
        return named | {"repeat": pa.array(repeat)}
