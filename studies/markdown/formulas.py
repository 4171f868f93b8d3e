"""Markdown rules that find LaTeX formulas and render them as MathML."""

import re
from collections.abc import Sequence
from html import escape
from typing import Any

import nh3
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.table import getLine
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

# Per text. Later formulas are shown as written, which bounds the rendering time.
MAX_FORMULA_COUNT = 2_000
MAX_FORMULA_CHARACTERS = 50_000
_MAX_INLINE_ELEMENT_COUNT = 24

# The lookarounds are ASCII because Chinese and Japanese put no space around a formula.
_FORMULA = re.compile(
    r"\$\$(?P<block>[^$]{1,2000})\$\$|\\\[(?P<display>(?:(?!\\\[).){1,2000}?)\\\]"
    r"|\\\((?P<inline>(?:(?!\\\().){1,500}?)\\\)"
    r"|(?<![\w$])\$(?P<dollars>[^$\n`]{1,300})\$(?:(?![\w{($])|(?=(?:th|st|nd|rd|s)\b))",
    re.DOTALL | re.ASCII,
)
_MATH_SYNTAX = re.compile(r"[\\^_=]")
_AMOUNT_THEN_TEXT = re.compile(r"\s*\d.*(?:[^\W\d],?\s+\d|(?![Α-ω])[^\W\x00-\x7f])")
_TERM = re.compile(r"[^\W\d_]+|\S")
_OPERATORS = frozenset("=+-*/<>^_|(){}")
_DISPLAY_DELIMITERS = {"$$": "$$", "\\[": "\\]"}
# The converter drops what follows a comment sign and lets markup through. Browsers draw no
# strokes, and words outside \text would lose the spaces between them.
_UNSUPPORTED = re.compile(
    r"(?<!\\)%|<[A-Za-z/!][^<]*>|phantom|cancel|^[^\\]*[A-Za-z]{2} +[A-Za-z]{2}"
)
_MATHML = nh3.Cleaner(
    tags={
        *("math", "mrow", "mi", "mn", "mo", "ms", "mtext", "mspace", "mfrac", "msqrt", "mroot"),
        *("msub", "msup", "msubsup", "munder", "mover", "munderover", "mstyle", "menclose"),
        *("mtable", "mtr", "mtd"),
    },
    attributes={
        "*": {"display", "mathvariant", "stretchy", "fence", "accent", "linethickness", "width"}
    },
)


def _is_formula(source: str) -> bool:
    """Return whether `source`, the text between two single dollar signs, is mathematics.

    The signs can also mark money or shell variables. Ambiguous text is not a formula, because
    showing it as written loses nothing.
    """
    is_padded = source[0].isspace()
    if is_padded != source[-1].isspace():
        return False
    if is_padded and not (_MATH_SYNTAX.search(source) or re.fullmatch(r" [A-Za-z] ", source)):
        return False
    if "\\" in source:
        return True
    is_balanced = sum(map(source.count, "([{")) == sum(map(source.count, ")]}"))
    return (
        is_balanced
        and source[0] not in "\"',.;:/"
        and source[-1] != "/"
        and not _AMOUNT_THEN_TEXT.match(source)
        and not _contains_word(source.strip())
    )


def _contains_word(source: str) -> bool:
    """Return whether `source` has spaces and a lower-case word that is next to no operator."""
    terms = ["", *_TERM.findall(source), ""]
    return " " in source and any(
        len(term) > 1 and not term.isupper() and _OPERATORS.isdisjoint((before, after))
        for before, term, after in zip(terms, terms[1:], terms[2:], strict=False)
    )


def _parse_inline_formula(state: StateInline, silent: bool) -> bool:
    match = _FORMULA.match(state.src, state.pos, state.posMax)
    if not match or (match["dollars"] and not _is_formula(match["dollars"])):
        return False
    if not silent:
        token = state.push("formula", "", 0)
        token.content, token.markup = match[match.lastgroup or 0], match[0]
        token.info = "block" if match.lastgroup in ("block", "display") else "inline"
    state.pos = match.end()
    return True


def _parse_display_formula(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Parse it as one paragraph, so that a line that starts with a minus is not a list item."""
    closing = _DISPLAY_DELIMITERS.get(getLine(state, start).strip())
    lines = range(start + 1, min(end, start + 60)) if closing else ()
    last = next((line for line in lines if getLine(state, line).strip() == closing), None)
    if last is None or silent:
        return last is not None
    state.push("paragraph_open", "p", 1)
    token = state.push("inline", "", 0)
    token.content = state.getLines(start, last + 1, state.blkIndent, False).strip()
    token.children = []
    state.push("paragraph_close", "p", -1)
    state.line = last + 1
    return True


def _convert_formula(source: str, display: str) -> str | None:
    """Return `source` as MathML, or None if the conversion would lose or garble part of it."""
    source = re.sub(r"\{(aligned|gathered|gather\*?|equation\*?)\}", "{matrix}", source)
    if "\\\\" in source and "\\begin" not in source:
        source = f"\\begin{{matrix}}{source}\\end{{matrix}}"
    if _UNSUPPORTED.search(source):
        return None
    try:
        mathml = convert(source, display=display)
    except Exception:  # latex2mathml's errors have no common base class
        return None
    # The converter passes commands that it does not know through unchanged.
    return None if re.search(r"\\|<mi>&(amp;)?</mi>|linebreak", mathml) else _MATHML.clean(mathml)


def _render_formula(
    renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any
) -> str:
    token = tokens[index]
    env["formula_count"] = env.get("formula_count", 0) + 1
    env["formula_characters"] = env.get("formula_characters", 0) + len(token.content)
    is_within_limits = (
        env["formula_count"] <= MAX_FORMULA_COUNT
        and env["formula_characters"] <= MAX_FORMULA_CHARACTERS
    )
    mathml = _convert_formula(token.content, token.info) if is_within_limits else None
    if mathml is None:
        return f'<span class="verbatim" dir="auto">{escape(token.markup)}</span>'
    # Browsers do not break a formula across lines, so one that may overflow has to scroll.
    if token.info == "block" or mathml.count("</m") > _MAX_INLINE_ELEMENT_COUNT:
        return f'<span class="formula-{token.info}" dir="ltr" tabindex="0">{mathml}</span>'
    return mathml


def install_formula_rules(parser: MarkdownIt) -> None:
    parser.inline.ruler.before("escape", "formula", _parse_inline_formula)
    parser.block.ruler.before("fence", "formula", _parse_display_formula, {"alt": ["paragraph"]})
    parser.add_render_rule("formula", _render_formula)
