"""Markdown that loses nothing that was written, and can neither run nor load anything.

People judge what they see here, while an LLM judge reads the raw text. So wherever Markdown would
swallow characters that the author probably meant, as in 2*3*4 or __init__, they stay.
"""

import re
from collections.abc import Sequence
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, blockquote
from markdown_it.rules_block.table import getLine
from markdown_it.rules_inline import StateInline, link
from markdown_it.token import Token

from studies.markdown.code import install_code_rules
from studies.markdown.formulas import install_formula_rules
from studies.markdown.tables import install_table_rules

# Parsing time grows with the number of markup characters. A text with more is shown as written.
MAX_MARKUP_CHARACTERS = 40_000
_MARKUP_CHARACTERS = "\n!#$%&*+-:<=>@[\\]^_`{|}~"

_LITERAL = re.compile(
    r"\\[!-~]|(?<=[0-9A-Za-z)\]])\*{1,2}(?=[0-9A-Za-z(\[])|_{2,}"
    r"|(?<=\()\*(?=\))|(?<=/)\*+(?=[ .])|(?<= )\*+(?=/)"
)
_INDENT = re.compile(r"\n([ \t]+)")
_URL_SCHEMES = ("http://", "https://", "mailto:")
_LINK_START = re.compile(
    rf"\[(?:[^\[\]]++|\[[^\[\]]*+\])*+\]\(\s*+<?(?:{'|'.join(_URL_SCHEMES)})", re.IGNORECASE
)
# Past its limit on nesting the parser silently drops the rest of a block.
_TOO_DEEP = re.compile(r"^(?:[ \t]*(?:>|[-*+] |\d+[.)] )){20}|^ {80,}[-*+\d]", re.MULTILINE)


def _parse_link(state: StateInline, silent: bool) -> bool:
    """Call the library's rule only where a URL follows: it recurses at every unmatched bracket."""
    return bool(_LINK_START.match(state.src, state.pos, state.posMax)) and link(state, silent)


def _parse_indentation(state: StateInline, silent: bool) -> bool:
    match = _INDENT.match(state.src, state.pos, state.posMax)
    if not match:
        return False
    if not silent:
        state.push("softbreak", "br", 0)
        state.pending += "\N{NO-BREAK SPACE}" * len(match[1].expandtabs(4))
    state.pos = match.end()
    return True


def _parse_quote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    is_code = re.match(r">=|>>> |>\d", getLine(state, start))
    return not is_code and blockquote(state, start, end, silent)


def _parse_literal(state: StateInline, silent: bool) -> bool:
    match = _LITERAL.match(state.src, state.pos, state.posMax)
    # Stars inside a word may still close an emphasis that is open, as in **N**ote.
    if not match or (match[0][0] == "*" and _is_emphasis_open(state, match[0])):
        return False
    if not silent:
        state.pending += match[0]
    state.pos = match.end()
    return True


def _is_emphasis_open(state: StateInline, stars: str) -> bool:
    last = state.delimiters[-1] if state.delimiters else None
    return bool(last and last.marker == ord("*") and not last.close and last.length == len(stars))


def _render_opening_tag(
    renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any
) -> str:
    token = tokens[index]
    if token.type == "link_open":
        token.attrs.update(rel="noopener noreferrer nofollow", target="_blank")
    elif token.info:
        token.attrs["value"] = token.info  # the number as written, even if it is out of order
    return renderer.renderToken(tokens, index, options, env)


# Images would load from outside, and link definitions would hide a line of the response.
_parser = MarkdownIt("js-default", {"breaks": True})
_parser.disable(["image", "reference", "entity", "escape", "lheading"])
install_formula_rules(_parser)
install_code_rules(_parser)
install_table_rules(_parser)
_parser.inline.ruler.before("escape", "literal", _parse_literal)
_parser.inline.ruler.before("newline", "indentation", _parse_indentation)
_parser.inline.ruler.at("link", _parse_link)
_parser.block.ruler.at("blockquote", _parse_quote, {"alt": ["paragraph", "blockquote", "list"]})
_parser.validateLink = lambda url: url.lower().startswith(_URL_SCHEMES)  # type: ignore[method-assign]
_parser.add_render_rule("link_open", _render_opening_tag)
_parser.add_render_rule("list_item_open", _render_opening_tag)


def as_written(text: str) -> str:
    return f'<p class="verbatim">{escape(text)}</p>'


def render(text: str) -> str:
    has_too_much_markup = (
        len(text) > MAX_MARKUP_CHARACTERS
        and sum(map(text.count, _MARKUP_CHARACTERS)) > MAX_MARKUP_CHARACTERS
    )
    if has_too_much_markup or _TOO_DEEP.search(text):
        return as_written(text)
    return _parser.render(text)
