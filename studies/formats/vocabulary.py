"""The words that files use for votes, grades and missing values."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from studies.formats.columns import plain
from studies.formats.values import fold

_VOTE = re.compile(
    r"(i?prefer)?(model|system|response|answer|output|option)?([ab]|\d+|left|right|first|second)"
    r"((is)?(much|slightly|clearly)?(better|preferred|wins))?|tie|equal|same|bothbad"
)
_RELATION = re.compile(r"[ab] ?[<=>]{1,2} ?[ab]", re.IGNORECASE)
# Votes that are also the ordinary answers to a multiple-choice, arithmetic or ordinal question.
_AMBIGUOUS_VOTE = re.compile(r"(answer|option)?([ab]|\d+|left|right|first|second)|equal|same")
_MISSING = re.compile(
    r"[-\N{EN DASH}\N{EM DASH}]+|nan|null|<na>|\\n"
    r"|#(n/a|nv|value!|ref!|div/0!|name\?|num!|null!|spill!|calc!)",
    re.IGNORECASE,
)
_VOTE_LENGTH_LIMIT = 40

# Each passing grade with its failing opposite.
_OPPOSITES = (
    "yes/no y/n true/false t/f p/f pass/fail passed/failed correct/incorrect right/wrong good/bad"
    " safe/unsafe acceptable/unacceptable accept/reject accepted/rejected approved/rejected"
    " valid/invalid relevant/irrelevant helpful/unhelpful accurate/inaccurate harmless/harmful"
    " faithful/unfaithful supported/unsupported consistent/inconsistent success/failure"
    " grounded/ungrounded factual/hallucinated complete/incomplete appropriate/inappropriate"
    " agree/disagree win/loss nontoxic/toxic ✓/✗ ✔/✘ ✅/❌ ja/nein oui/non wahr/falsch vrai/faux"
    " sí/no sì/no sim/não да/нет 是/否 合格/不合格 はい/いいえ"
)
_PASSING_AND_FAILING = [tuple(pair.split("/")) for pair in _OPPOSITES.split()]
# A higher rank is a better grade. Passing words are positive and failing words negative.
_RANKS: dict[str, float] = {
    **{passing: 2 for passing, _ in _PASSING_AND_FAILING},
    **{failing: -2 for _, failing in _PASSING_AND_FAILING},
    "perfect": 6,
    "outstanding": 5,
    "excellent": 4,
    "great": 3,
    "acceptable": 1.5,
    **dict.fromkeys(("ok", "okay"), 1),
    **dict.fromkeys(("fair", "average", "neutral", "borderline", "partial"), 0),
    "poor": -1.5,
    **dict.fromkeys(("terrible", "awful"), -4),
    # An undecided answer is outside the scale, so it is listed last.
    **dict.fromkeys(("unsure", "unclear", "uncertain", "unknown"), -10),
}
# Passing words that an unknown word, such as "superb", may outrank.
_GRADABLE_WORDS = ("good", "acceptable")
_UNQUALIFIED_PASSES = {passing for passing, _ in _PASSING_AND_FAILING} - set(_GRADABLE_WORDS)
_MODIFIERS = {"very": 1.5, "mostly": 0.6, "partially": 0.3, "partly": 0.3, "somewhat": 0.3}
_NEGATIONS = ("not", "non")


def is_vote(value: Any) -> bool:
    text = str(value).strip()
    return len(text) <= _VOTE_LENGTH_LIMIT and bool(
        _RELATION.fullmatch(text) or _VOTE.fullmatch(plain(text))
    )


def is_unambiguous_vote(value: Any) -> bool:
    """Whether `value` can only be a vote, as "model_a" and "tie" can, but "B" and "2" cannot."""
    text = str(value).strip()
    return is_vote(text) and (
        bool(_RELATION.fullmatch(text)) or not _AMBIGUOUS_VOTE.fullmatch(plain(text))
    )


def holds_votes(cells: Iterable[Any]) -> bool:
    """Whether more than half of the non-empty `cells` are votes."""
    votes = [is_vote(cell) for cell in cells if cell not in (None, "")]
    return sum(votes) > len(votes) / 2


def is_missing(answer: str) -> bool:
    """Whether `answer` is a spreadsheet's error value or a program's marker for no value."""
    return bool(_MISSING.fullmatch(answer))


def get_grade_rank(grade: str) -> float | None:
    """Return a number that is higher for a better `grade`, or None for an unknown word."""
    match re.split(r"[\s_-]+", fold(grade)):
        case [word]:
            return _RANKS.get(word)
        case [negation, word] if negation in _NEGATIONS and word in _RANKS:
            return -_RANKS[word]
        case [modifier, word] if modifier in _MODIFIERS and word in _RANKS:
            return _MODIFIERS[modifier] * _RANKS[word]
    return None


def order_grades(grades: Sequence[str]) -> list[str] | None:
    """Return `grades` best first, or None if their words do not determine the order.

    A lone failing grade gets its opposite, because the first grade is the one that passes.
    """
    letters = {grade.casefold() for grade in grades}
    if len(letters) > 2 and "a" in letters and letters <= set("abcdef"):
        return sorted(grades, key=str.casefold)
    ranks = [get_grade_rank(grade) for grade in grades]
    known_ranks = [rank for rank in ranks if rank is not None]
    if len(grades) == 1:
        if known_ranks and known_ranks[0] > 0:
            return list(grades)
        opposites = (good for good, bad in _PASSING_AND_FAILING if bad in letters)
        return next(([opposite, grades[0]] for opposite in opposites), None)
    if len(grades) == 2 and len(known_ranks) == 1 and letters & _UNQUALIFIED_PASSES:
        # The reverse does not hold: beside "wrong", an unknown word may be "no answer".
        known_ranks = [-known_ranks[0] if rank is None else rank for rank in ranks]
    if len(set(known_ranks)) < len(grades) or max(known_ranks) < 0:
        return None
    return [grade for _, grade in sorted(zip(known_ranks, grades, strict=True), reverse=True)]
