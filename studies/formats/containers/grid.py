"""From a grid of cells to named rows, for CSV and xlsx alike."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from statistics import median_low

from studies.formats import columns, limits
from studies.formats.rows import BadInput, BadRows, NumberedRows, Reading, Row
from studies.plurals import format_count

HEADER_WITHIN = 50
_TITLE_ROWS = 4
# Beside a rater, a column named "score" or "rating" is the choice.
_LABEL_FIELDS = ("choice", "score_a", "rater", "worker", "judge")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)


def find_header(top: Sequence[Sequence[str]], reading: Reading) -> tuple[tuple[int, int], int]:
    """How convincing the likeliest header among these rows is, and its index."""
    wanted = {columns.plain(name) for name in reading.columns}
    filled = [sum(1 for cell in row if cell.strip()) for row in top]
    if len(top) > 1 and filled[0] > 1 and not top[0][0].strip() and top[1] and top[1][0].strip():
        filled[0] += 1  # pandas and R leave the column of row numbers without a name
    if not any(filled):
        return (0, 0), 0
    usual = median_low(count for count in filled if count)
    # A title, or a note such as "Task, pilot", is narrower than the table below it.
    candidates = [index for index, count in enumerate(filled) if count >= max(usual, 1)]

    def is_field_name(cell: str) -> bool:
        name = columns.plain(cell) if len(cell) < 200 else ""
        return bool(name) and (name in wanted or columns.is_known(name))

    def known(index: int) -> int:
        return len({columns.plain(cell) for cell in top[index] if is_field_name(cell)})

    def is_title(index: int) -> bool:
        """Whether a wider row is the header. It may instead be data with a note beside it."""
        for later in range(index + 1, len(top)):
            if filled[later] > filled[index]:
                is_set_apart = not all(filled[index:later]) and later - index <= _TITLE_ROWS
                return is_set_apart or has_field_names(later)
        return False

    def has_field_names(index: int) -> bool:
        # Votes are spelled like fields too, but then so are the cells below them.
        vote_columns = {
            column
            for row in top[index + 1 :]
            for column, cell in enumerate(row)
            if is_field_name(cell)
        }
        names = [cell for column, cell in enumerate(top[index]) if column not in vote_columns]
        return sum(map(is_field_name, names)) >= 2

    # Data can look like names too ("a", "b", "judge"), so the first fair match wins.
    index = next(i for i in candidates if known(i) >= 2 or not is_title(i))
    return (known(index), filled[index]), index


def named_rows(grid: Iterator[list[str]], reading: Reading) -> NumberedRows:
    top = list(islice(grid, HEADER_WITHIN))
    if not top:
        return
    _, at = find_header(top, reading)
    written = top[at]
    header = _names(written, at + 1)
    width = len(header)
    chosen = {columns.plain(name): field for name, field in reading.columns.items()}
    fields = {name: chosen.get(columns.plain(name)) or columns.field_of(name) for name in header}
    responses = [name for name, field in fields.items() if field in ("a", "b", "response")]
    # Beside free texts, a stray or missing separator would shift them without any other sign.
    # Only a table that is known to hold labels alone may omit its rows' last, empty cells.
    mapped = set(fields.values())
    has_labels = "pair" in mapped and not mapped.isdisjoint(_LABEL_FIELDS)
    has_texts = bool(responses) or "prompt" in mapped or not has_labels
    problems: list[BadInput] = []
    lengths = {len(cells) for cells in top[at + 1 :] if any(map(str.strip, cells))}
    usual = {width, *(lengths if len(lengths) == 1 and min(lengths) > width else ())}
    for number, cells in enumerate(chain(top[at + 1 :], grid), at + 2):
        if len(problems) == limits.PROBLEMS:
            break
        if not any(map(str.strip, cells)) or cells == written:
            continue
        if len(cells) != width and (
            any(map(str.strip, cells[width:])) or (has_texts and len(cells) not in usual)
        ):
            cause = (
                f"it has {format_count(len(cells), 'cell')} but the header has {width}. An empty "
                "cell needs its separator, and a text that holds the separator must be in double "
                "quotes"
            )
            problems.append(BadInput(cause, row=number))
            continue
        row: Row = dict(zip(header, cells, strict=False))
        if len(cells) < width:
            row.update(dict.fromkeys(header[len(cells) :]))
        if (
            responses
            and not any(map(row.get, responses))
            and _TOTAL.fullmatch(next(filter(None, map(str.strip, cells))))
        ):
            cause = "it has no response and looks like a row of totals. Delete it"
            problems.append(BadInput(cause, row=number))
            continue
        yield number, row
    if problems:
        raise BadRows(problems)


def _names(cells: Sequence[str], number: int) -> list[str]:
    if len(cells) > limits.COLUMNS:
        raise BadInput(f"it has more than {limits.COLUMNS:,} columns, the limit", row=number)
    names = [cell.strip() or f"column {index}" for index, cell in enumerate(cells, 1)]
    for name in names:
        if names.count(name) > 1:
            raise BadInput("two columns have this name", column=name, row=number)
    return names
