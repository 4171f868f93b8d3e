"""Markdown rules for tables that keep every cell, and scroll instead of breaking words."""

from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.table import escapedSplit, getLine, table
from markdown_it.token import Token

# A longer cell wraps, within a minimum width. A shorter one stays on one line.
_MAX_UNWRAPPED_LENGTH = 14
_PADDING_ALLOWANCE = 50


def _parse_table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Leave a table as text if a row has more cells than the header, since they would be lost.

    A table that needs many padding cells stays text too: its HTML would grow quadratically.
    """
    if start < state.env.get("ragged_until", 0) or not table(state, start, end, True):
        return False

    def count_cells(line: int) -> int:
        return len(escapedSplit(getLine(state, line).strip().removeprefix("|").removesuffix("|")))

    column_count, padding_count, line = count_cells(start), 0, start + 2
    while line < end and not state.isEmpty(line):
        missing_count = column_count - count_cells(line)
        padding_count += missing_count
        if missing_count < 0 or padding_count > 2 * column_count + _PADDING_ALLOWANCE:
            state.env["ragged_until"] = line
            return False
        line += 1
    return silent or table(state, start, end, False)


def _render_cell_open(renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    cell, content = tokens[index], tokens[index + 1].content
    # The content security policy forbids inline styles.
    classes = [str(cell.attrs.get("style", "")).replace("text-align:", "align-")]
    if len(content) > _MAX_UNWRAPPED_LENGTH:
        classes.append("long-cell")
    class_list = " ".join(classes).strip()
    return f'<{cell.tag} class="{class_list}">' if class_list else f"<{cell.tag}>"


def install_table_rules(parser: MarkdownIt) -> None:
    parser.block.ruler.at("table", _parse_table, {"alt": ["paragraph", "reference"]})
    parser.add_render_rule(
        "table_open", lambda *_: '<div class="table-scroll" dir="auto" tabindex="0"><table>\n'
    )
    parser.add_render_rule("table_close", lambda *_: "</table></div>\n")
    parser.add_render_rule("th_open", _render_cell_open)
    parser.add_render_rule("td_open", _render_cell_open)
