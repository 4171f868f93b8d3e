"""Reads columns of integers into numpy. The database joins each column into one text, which is
several times faster to read than Python's rows are to make."""

import numpy as np
from django.db import connection
from django.db.models import BigIntegerField, F, QuerySet
from django.db.models.expressions import Combinable
from django.db.models.functions import Cast
from numpy.typing import NDArray

from studies import bulk

Integers = NDArray[np.int64]
_BATCH = 200_000
# A label's small columns travel as one number.
SMALL_COLUMNS = (
    ((Cast("repeat", BigIntegerField()) * 8 + F("purpose")) * 4 + F("shown_first")) * 32
    + F("choice")
    + 1
)


def unpack(small: Integers) -> tuple[Integers, Integers, Integers, Integers]:
    """The choice, side shown first, purpose and repeat."""
    return (small & 31) - 1, small >> 5 & 3, small >> 7 & 7, small >> 10


def read_page(rows: QuerySet, after: int, limit: int, *columns: str | Combinable) -> Integers:
    """The ids and then each column, of the rows past an id, in order of id."""
    postgres = connection.vendor == "postgresql"
    joined = "string_agg(c{}::text, ' ')" if postgres else "group_concat(c{}, ' ')"
    names = {
        f"c{at}": F(one) if isinstance(one, str) else one for at, one in enumerate(("id", *columns))
    }
    page = rows.filter(id__gt=after).order_by("id").values(**names)[:limit]
    inner, parameters = page.query.sql_with_params()
    (texts,) = bulk.run(
        f"SELECT {', '.join(map(joined.format, range(len(names))))} FROM ({inner}) page", parameters
    )
    found = np.array([np.fromstring(text or "", np.int64, sep=" ") for text in texts])
    # Neither database promises to join them in order.
    return found.take(np.argsort(found[0], kind="stable"), axis=1)


def read_all(rows: QuerySet, *columns: str | Combinable) -> Integers:
    pages = [read_page(rows, 0, _BATCH, *columns)]
    while pages[-1].shape[1] == _BATCH:
        pages.append(read_page(rows, int(pages[-1][0, -1]), _BATCH, *columns))
    return np.concatenate(pages, axis=1)
