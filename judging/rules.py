"""Judges that need no model. An LLM judge ought to beat these."""

import random
from collections.abc import Callable

from studies.models import Choice, Criterion, Item

Rule = Callable[[Item, Criterion, int], int | None]


def _normal(text: str) -> str:
    return " ".join(text.casefold().split())


def _by_merit(merits: list[int], criterion: Criterion) -> int | None:
    if criterion.compares:
        a, b = merits
        return Choice.A if a > b else Choice.B if b > a else Choice.TIE
    # Grades are listed best first, and a match says nothing about a place on a scale.
    return (
        (0 if merits[0] else len(criterion.categories) - 1)
        if criterion.kind == Criterion.Kind.GRADE
        else None
    )


def _matching(matches: Callable[[str, str], bool]) -> Rule:
    def rule(item: Item, criterion: Criterion, repeat: int) -> int | None:
        # An empty reference would be contained in everything.
        references = list(filter(None, map(_normal, item.prompt.references)))
        merits = [
            int(any(matches(_normal(one.text), reference) for reference in references))
            for one in item.responses
        ]
        return _by_merit(merits, criterion) if references else None

    return rule


def _longer(item: Item, criterion: Criterion, repeat: int) -> int | None:
    return (
        _by_merit([len(one.text) for one in item.responses], criterion)
        if criterion.compares
        else None
    )


def _random(item: Item, criterion: Criterion, repeat: int) -> int:
    choices = [Choice.A, Choice.B] if criterion.compares else criterion.offered
    return random.Random(f"{item.digest} {criterion.name} {repeat}").choice(choices)


# Each gives None where it has nothing to go by.
RULES: dict[str, Rule] = {
    "exact": _matching(str.__eq__),
    "contains": _matching(str.__contains__),
    "longer": _longer,
    "random": _random,
}
