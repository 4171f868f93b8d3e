"""Reads and writes plain tuples, at the speed of the database rather than of the ORM."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

import orjson
from django.db import connection, models, transaction
from django.db.models import Q
from django.db.models.expressions import RawSQL
lazy import psycopg

# SQLite has much to do for each statement, and takes 32,766 values in one.
_ROWS_A_STATEMENT = 250


def reserve_ids(model: type[models.Model], count: int) -> Sequence[int]:
    """Ids for rows that this transaction inserts before it reserves more."""
    table = model._meta.db_table
    if connection.vendor == "postgresql":
        ((ids,),) = run_often(
            "SELECT array(SELECT nextval((SELECT pg_get_serial_sequence(%s, 'id')::regclass))"
            " FROM generate_series(1, %s::integer))",
            [table, count],
        )
        return ids
    # SQLite has one writer at a time, and this transaction is it.
    ((last,),) = run("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = %s", [table])
    return range(last + 1, last + 1 + count)


def insert(
    model: type[models.Model],
    columns: Sequence[str],
    rows: Iterable[Sequence],
    connection: Any = connection,
) -> None:
    """Insert rows of database-ready values: JSON as text, foreign keys as ids."""
    names = ", ".join(map(connection.ops.quote_name, columns))
    target = f"{model._meta.db_table} ({names})"
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            slots, left = f"({', '.join('?' * len(columns))})", iter(rows)
            while batch := list(islice(left, _ROWS_A_STATEMENT)):
                connection.connection.execute(
                    f"INSERT INTO {target} VALUES {', '.join([slots] * len(batch))}",
                    list(chain.from_iterable(batch)),
                )


def fetch(values: models.QuerySet[Any, Any]) -> list[tuple]:
    """The rows of a `values_list` as the driver returns them, with no conversion."""
    return run(*values.query.sql_with_params())


def run(sql: str, parameters: Any = ()) -> list[tuple]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else []


def run_often(sql: str, parameters: Any = ()) -> list[tuple]:
    """For the few statements that every annotator's click waits for. Building one through the ORM
    takes ten times as long as running it, and so does PostgreSQL's planning of it."""
    if connection.vendor != "postgresql":
        return run(sql, parameters)
    with connection.cursor(), connection.wrap_database_errors:
        cursor = psycopg.Cursor(connection.connection).execute(sql, parameters, prepare=True)
        return [] if cursor.rownumber is None else cursor.fetchall()


def among(column: str, values: Iterable[int] | Iterable[str]) -> Q:
    """`column__in` for thousands of values, sent as one parameter instead of one each."""
    listed = list(values)
    if not listed:
        return Q(pk__isnull=True)  # matches no row; an empty list does not show its SQL type
    if connection.vendor == "postgresql":
        kind = "text" if isinstance(listed[0], str) else "bigint"
        subquery = RawSQL(f"SELECT unnest(%s::{kind}[])", [listed])
    else:
        subquery = RawSQL("SELECT value FROM json_each(%s)", [orjson.dumps(listed).decode()])
    return Q(**{f"{column}__in": subquery})


def update(model: type[models.Model], columns: Sequence[str], rows: Sequence[Sequence]) -> None:
    """Each row holds the columns' new values, and last the id. A JSON object is given as a dict."""
    table, names = model._meta.db_table, list(map(connection.ops.quote_name, columns))
    if connection.vendor == "postgresql":
        changes = ", ".join(f"{name} = given.{name}" for name in names)
        given = [dict(zip([*columns, "id"], row, strict=True)) for row in rows]
        run(
            f"UPDATE {table} SET {changes} FROM json_populate_recordset(NULL::{table}, %s) given"
            f" WHERE {table}.id = given.id",
            [orjson.dumps(given).decode()],
        )
        return
    changes = ", ".join(f"{name} = %s" for name in names)
    if rows and any(isinstance(value, dict) for value in rows[0]):
        rows = [
            [orjson.dumps(value).decode() if isinstance(value, dict) else value for value in row]
            for row in rows
        ]
    with connection.cursor() as cursor:
        cursor.executemany(f"UPDATE {table} SET {changes} WHERE id = %s", rows)


def delete(rows: models.QuerySet) -> None:
    """Without loading the rows or following relations: the caller deletes in the right order."""
    meta = rows.model._meta
    chosen, parameters = rows.order_by().values("pk").query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(
            f"DELETE FROM {meta.db_table} WHERE {meta.pk.column} IN ({chosen})", parameters
        )


def refresh_statistics(*grown: type[models.Model]) -> None:
    """PostgreSQL takes a minute or more to notice a bulk load, and meanwhile plans as if the old
    rows were all there is."""
    if connection.vendor == "postgresql":
        tables = ", ".join(model._meta.db_table for model in grown)
        transaction.on_commit(lambda: run(f"ANALYZE {tables}"), robust=True)


@contextmanager
def snapshot() -> Iterator[None]:
    """Reads inside see one moment, and hold up no writer."""
    if connection.in_atomic_block:
        yield
        return
    # Not `atomic`, which on SQLite takes the write lock at once.
    postgres = connection.vendor == "postgresql"
    with connection.cursor() as cursor:
        cursor.execute("BEGIN ISOLATION LEVEL REPEATABLE READ" if postgres else "BEGIN DEFERRED")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")
