"""What the ways of reading a reply share. Verdicts are by position: A was shown first."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from judging.protocols.causes import InvalidCause
from studies.models import Choice

_ANNOUNCES = re.compile(
    r"\b(verdict|choice|choose|output|answer|score|rating|grade|decision)\b", re.I
)
_OWN_ANNOUNCEMENT = re.compile(r"\b(I|my|final|overall)\b|^\W*\w+(?: is)?\W*$", re.I)
# "Better at style" and "better organized" compare one aspect, and are no verdict.
_PREFERENCE = re.compile(
    r"\b(?:(?P<a>A|[Tt]he first)|B|[Tt]he second)(?: (?:response|answer|one))? "
    r"(?:wins|is (?:the |clearly )?better(?: one| response| answer)?)(?: overall)?"
    r"(?=[.!]|$|,? (?:because|since|as)\b)",
    re.M,
)
Kind = Literal["pair", "grade", "score"]
_MEANINGS: dict[int, str] = {
    Choice.A: "response A is better",
    Choice.B: "response B is better",
    Choice.TIE: "they are about equally good",
    Choice.BOTH_BAD: "both are bad",
}
_CHOICES_BY_LABEL = {
    "a": Choice.A,
    "b": Choice.B,
    **dict.fromkeys(("tie", "a=b", "b=a"), Choice.TIE),
    **dict.fromkeys(("both_bad", "bothbad"), Choice.BOTH_BAD),
    # The comparisons of Arena-Hard and JudgeBench.
    **dict.fromkeys(("a>b", "a>>b", "b<a", "b<<a"), Choice.A),
    **dict.fromkeys(("b>a", "b>>a", "a<b", "a<<b"), Choice.B),
}


def parse_pair_label(label: str) -> Choice | None:
    """Return the choice that a whole `label` names, such as "B", "Response B" or "B>A"."""
    label = "".join(label.casefold().split()).strip("*.[]")
    return _CHOICES_BY_LABEL.get(re.sub(r"^(?:response|assistant)_?(?=[ab]$)", "", label))


def find_preferred_choices(text: str) -> set[Choice]:
    """Return the sides that `text` prefers in prose, as in "B is better."

    They can contradict a verdict, but never supply one."""
    return {Choice.A if match["a"] else Choice.B for match in _PREFERENCE.finditer(text)}


@dataclass(frozen=True)
class Asked:
    """One question of a call, with the codes that may be answered and their names."""

    kind: Kind
    options: Mapping[int, str]

    def code_of(self, said: str) -> float | None:
        """For a grade or a score. A score is its own code, and may lie between two points."""
        said = said.strip().casefold()
        if self.kind == "score":
            top_score = max(self.options)
            said = said.removesuffix(f"/{top_score}").removesuffix(f" out of {top_score}")
            number = said.isascii() and said.replace(".", "", 1).isdigit()
            return float(said) if number and float(said) <= top_score else None
        named = {name.casefold(): code for code, name in self.options.items()}
        return named.get(said, named.get(said.removesuffix(".0")))

    def listed(self, sides: Mapping[Any, str], shape: str = "{}") -> str:
        """The options in words. `sides` names the verdicts on a pair."""
        if self.kind == "pair":
            said = (code for code in _MEANINGS if code in self.options and code in sides)
            return ", ".join(f"{shape.format(sides[code])} if {_MEANINGS[code]}" for code in said)
        if self.kind == "score":
            return (
                f"a whole number from {shape.format(1)} for the worst to "
                f"{shape.format(max(self.options))} for the best"
            )
        return "one of " + ", ".join(map(shape.format, self.options.values()))


@dataclass(frozen=True)
class Reading:
    # None if the reply holds no clear verdict.
    value: float | None
    reasoning: str
    # Why `value` is None. `read_reply` sets it for every such reading.
    cause: InvalidCause | None = None


class TextFormat:
    """A verdict somewhere in plain text. It answers one question a call."""

    kinds: ClassVar[tuple[Kind, ...]]

    def wanted(self, asked: Asked) -> str:
        raise NotImplementedError

    def find(self, text: str, asked: Asked, shown: Sequence[str]) -> float | None:
        raise NotImplementedError

    def instruction(self, asked: Sequence[Asked], reasons: bool) -> str:
        lead = (
            "Give your reasons in a few sentences. Then end with your verdict on a line of its own"
        )
        return (
            f"{lead if reasons else 'Reply with your verdict and nothing else'}: "
            f"{self.wanted(asked[0])}."
        )

    def schema(self, asked: Sequence[Asked], reasons: bool) -> dict[str, Any] | None:
        return None

    def read(self, text: str, asked: Sequence[Asked], shown: Sequence[str]) -> list[Reading]:
        return [Reading(self.find(text, asked[0], shown), text)]


def _squeezed(text: str) -> str:
    return " ".join(text.split())


def is_in(passage: str, shown: Sequence[str]) -> bool:
    return any(_squeezed(passage) in _squeezed(one) for one in shown)


def get_previous_line(text: str) -> str:
    """Return the last non-blank line before the last line of `text`."""
    return text.strip().rpartition("\n")[0].rstrip().rpartition("\n")[2].strip()[-200:]


def _is_introduced_quotation(lead: str, last_line: str, shown: Sequence[str]) -> bool:
    """After a colon or an equals sign comes a quotation, unless `lead` announces the verdict."""
    if not lead.rstrip("* ").endswith((":", " =")):
        return False
    if not _ANNOUNCES.search(" ".join(lead.split()[-3:])):
        return True
    # "It gives this answer:" has the words of an announcement too.
    shown_lines = (line.strip() for text in shown for line in text.split("\n"))
    return not _OWN_ANNOUNCEMENT.search(lead) and last_line.strip() in shown_lines


def closing_line(text: str, shown: Sequence[str]) -> str:
    """The last line, unless it merely ends a passage that is copied from a response."""
    before, _, last = text.strip().rpartition("\n")
    lead = " ".join(before.split()[-3:])
    copied = _is_introduced_quotation(get_previous_line(text), last, shown) or (
        lead and is_in(f"{lead} {last}", shown)
    )
    return "" if copied or last.lstrip().startswith(">") else last.strip()[-2000:]
