"""Output (a) or Output (b)."""

import re
from collections.abc import Sequence
from functools import cache

from judging.replies.base import Asked, TextFormat, is_in
from studies.models import Choice

_NAMES = {Choice.A: "Output (a)", Choice.B: "Output (b)", Choice.TIE: "Tie"}
_OUTPUT = r"output \((?P<side>[ab])\)"
_ALONE = re.compile(
    rf"[#*\" ]*(?:(?:final )?(?:verdict|answer|decision|better|winner)[:* ]+)?(?:{_OUTPUT}|"
    r"tie)[.*\"]*(?: \(.*\)\.?)?",
    re.I,
)
# Better in one respect is no verdict, so only a reason or the sentence's end may follow.
_STATED = re.compile(
    rf"{_OUTPUT} is (?!hardly|rarely|scarcely)(?:\w+ly )?"
    r"(?:better(?: overall| than output \([ab]\))?|the better \w+|"
    r"the winner|preferred)"
    r"(?=[.*\"]|$|,? (?:because|as|since|due)\b| for (?:the given|this) | in this case)",
    re.I,
)
_HEADING = re.compile(rf"[#*]+ ?{_OUTPUT}", re.I)
_CHOSEN = re.compile(
    rf"\bI (?:would )?(?:choose|select|prefer) {_OUTPUT}(?!['’]s| for \w+,? but)", re.I
)
_HEDGE = re.compile(
    r"\b(at first|initially|if|whether|not|cannot|unclear|either|or|should|say|says|argue|"
    r"although|while|terms of|neither|doubt|claims|might think)\b|n't|[\"“>`]|^for \w+,",
    re.I,
)


class Outputs(TextFormat):
    kinds = ("pair",)

    def wanted(self, asked: Asked) -> str:
        return asked.listed(_NAMES, '"{}"')

    def find(self, text: str, asked: Asked, shown: Sequence[str]) -> float | None:
        """A reply that gives two different verdicts has none."""
        # A model that has seen examples may go on to invent another, and judge that one too.
        text = re.split(r"^#+ (?:Instruction|Example)", text.strip(), maxsplit=1, flags=re.M)[0]
        sides, lines = set(), text.strip().split("\n")
        # Where each output has a line to itself, those lines are headings.
        bare = {line.strip("#*: ").lower() for line in lines}
        bare |= {
            heading[0].strip("#* ").lower() for heading in map(_HEADING.match, lines) if heading
        }
        for line in {lines[0], lines[-1]} - (
            {lines[0]} if {"output (a)", "output (b)"} <= bare else set()
        ):
            if (alone := _ALONE.fullmatch(line.strip())) and (
                len(lines) == 1 or not is_in(line, shown)
            ):
                sides.add(alone["side"] or "tie")
        is_shown = cache(lambda passage: is_in(passage, shown))
        for sentence in re.split(r"(?<=[.!?])\s+|\n", text):
            matches = [*_STATED.finditer(sentence), *_CHOSEN.finditer(sentence)]
            if not matches or sentence.endswith("?"):
                continue
            hedge = _HEDGE.search(sentence)
            for match in matches:
                is_quoted = len(text) > len(sentence) + 2 and is_shown(match[0])
                if not (is_quoted or (hedge and hedge.start() < match.start())):
                    sides.add(match["side"])
        codes = {{"a": Choice.A, "b": Choice.B, "tie": Choice.TIE}[side.lower()] for side in sides}
        return codes.pop() if len(codes) == 1 else None
