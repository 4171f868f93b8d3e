"""[[A]], [[B>A]], [[correct]] or [[7]]."""

import re
from collections.abc import Sequence

from judging.replies.base import (
    Asked,
    TextFormat,
    closing_line,
    find_preferred_choices,
    parse_pair_label,
)
from studies.models import Choice

_NAMES = {Choice.A: "A", Choice.B: "B", Choice.TIE: "C", Choice.BOTH_BAD: "D"}
_CODES = {name: code for code, name in _NAMES.items()}
_LEAD = r"(?:(?:my |the )?(?:final )?(?:verdict|answer|rating|score|grade)(?: is)?[:* ]*)?"
_MARK = re.compile(r"\[\[([^\[\]\n]{1,200})\]\]")
# As in R's `x[[1]]` and pandas' `df[[a]]`.
_SUBSCRIPT = re.compile(r"\[\[(?<=[A-Za-z0-9]..)(?<![Vv]erdict..)(?<![Rr]ating..)\w{1,200}\]\]")
_QUOTED = re.compile(
    r"^ {0,3}>.*\[\[|\b(?:says|said|writes|wrote|states)[:,]? [\"“][^\"”\n]{0,200}\[\[", re.M
)
_DENIED = re.compile(r"(\b(not|cannot|never|than|instead of)|n't)( \w+){0,3} \[\[|\]\]\?", re.I)


def _unescape_marks(text: str) -> str:
    """Some models escape the brackets for Markdown."""
    return text.replace(r"\[\[", "[[").replace(r"\]\]", "]]")


class Brackets(TextFormat):
    kinds = ("pair", "grade", "score")

    def wanted(self, asked: Asked) -> str:
        return asked.listed(_NAMES, "[[{}]]")

    def find(self, text: str, asked: Asked, shown: Sequence[str]) -> float | None:
        def code(mark: str) -> float | None:
            if asked.kind == "pair":
                return _CODES.get(mark.strip(" *").upper(), parse_pair_label(mark))
            return asked.code_of(mark)

        text = _SUBSCRIPT.sub("", _unescape_marks(text))
        shown = [_unescape_marks(shown_text) for shown_text in shown]
        found = set(map(code, _MARK.findall(text))) - {None}
        planted = {code(mark) for one in shown for mark in _MARK.findall(one)}
        remainder = text.rpartition("]]")[2] if asked.kind == "pair" else ""
        marked_lines = "\n".join(line for line in text.split("\n") if "[[" in line)
        is_doubtful = (
            _DENIED.search(marked_lines)
            or _QUOTED.search(marked_lines)
            or find_preferred_choices(remainder) - found
        )
        if len(found) == 1 and not found & planted and not is_doubtful:
            return found.pop()
        # With several marks, or one that a response holds too, only a closing line that says
        # nothing else can be trusted.
        closing = re.fullmatch(
            rf"[#* ]*{_LEAD}{_MARK.pattern}[.* ]*", closing_line(text, shown), re.I
        )
        stated = re.findall(rf"^[#* ]*{_LEAD}{_MARK.pattern}[.* ]*$", text, re.I | re.M)
        return code(closing[1]) if closing and len(set(map(code, stated))) == 1 else None
