"""A verdict on the last line: 1, 2 or 3 for a pair, or else a grade or a score."""

import re
from collections.abc import Sequence

from judging.replies.base import Asked, TextFormat, closing_line, get_previous_line, is_in
from studies.models import Choice

_NAMES = {Choice.A: "1", Choice.B: "2", Choice.TIE: "3"}
_CODES = {name: code for code, name in _NAMES.items()}
_LABEL = (
    r"[#*\s]*(?:(?:my |the )?(?:final |overall )?(?:choice|output|answer|verdict|result|score|"
    r"rating|grade)(?: is)?[:=*\s]+)?"
)
_WHO = r"(?:assistant |answer |option |response |submission |number )?"
_ALONE = re.compile(rf"{_LABEL}{_WHO}([123])[.*\s]*(?:\([^()]*\)\.?)?", re.I)
_CHOSEN = re.compile(
    r"\b(?:I (?:would |will )?(?:choose|select|pick|recommend (?:choosing|selecting))|(?:my|"
    rf"the) (?:final )?(?:choice|verdict|output|answer) (?:is|would be):?) {_WHO}([123])"
    r"(?=\.(?!\d)|$|'s|,| as | because | since | for | \()",
    re.I,
)
# Before "the answer is 2", these show it to be the solution of the item's own problem.
_REPORTED_SPEECH = re.compile(r"\b(?:that|claims?|concludes?|finds?) $", re.I)
_SOLUTION = re.compile(r"[#*\s]*the (?:answer|result) is\b", re.I)
_EVEN = re.compile(r"equivalent|equally|\btie\b|\b(?:and|but) [123] for\b", re.I)
_HEDGE = re.compile(r"\b(if|not|cannot|whether|otherwise|says?|said|states?)\b|n't|[\"“?]", re.I)


class Number(TextFormat):
    kinds = ("pair",)

    def wanted(self, asked: Asked) -> str:
        return asked.listed(_NAMES)

    def find(self, text: str, asked: Asked, shown: Sequence[str]) -> float | None:
        last = closing_line(text, shown)
        if alone := _ALONE.fullmatch(last):
            # One entry of a list, such as a ranking, is no verdict.
            above = _ALONE.fullmatch(get_previous_line(text))
            return None if above and above[1] != alone[1] else _CODES[alone[1]]
        chosen = [
            (sentence, found)
            for sentence in re.split(r"(?<=[.!?])\s+", last)
            for found in _CHOSEN.finditer(sentence)
        ]
        if len({found[1] for _, found in chosen}) != 1:
            return None
        sentence, found = chosen[-1]
        # "I choose 1, as both are equivalent" says two things.
        muddled = found[1] != "3" and _EVEN.search(sentence[found.end() :])
        prefix = sentence[: found.start()]
        is_reported = "answer is" in found[0] and _REPORTED_SPEECH.search(prefix)
        if muddled or is_reported or _HEDGE.search(prefix) or is_in(found[0], shown):
            return None
        return _CODES[found[1]]


class Plain(TextFormat):
    kinds = ("grade", "score")

    def wanted(self, asked: Asked) -> str:
        return asked.listed({})

    def find(self, text: str, asked: Asked, shown: Sequence[str]) -> float | None:
        value = _parse_plain_line(closing_line(text, shown), asked)
        # One entry of a list, such as that of the options, is no verdict.
        previous_line = get_previous_line(text)
        return value if asked.code_of(previous_line) in (None, value) else None


def _parse_plain_line(line: str, asked: Asked) -> float | None:
    if asked.kind == "score" and _SOLUTION.match(line):
        return None
    last_option = list(asked.options.values())[-1]
    scale = rf"(?: ?(?:/|out of) ?{last_option})?" if last_option.isdigit() else ""
    match = re.fullmatch(rf"{_LABEL}[\"`]?(.+?){scale}[.!*\"`]*", line, re.I)
    return asked.code_of(match[1]) if match else None
