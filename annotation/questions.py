"""A criterion as the annotator's form asks it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from django.utils.crypto import constant_time_compare, salted_hmac
from django.utils.translation import gettext_lazy as _

from studies.models import Choice, Criterion, Side

# The form speaks only of positions: the browser never learns which response is the pair's a.
_POSITIONS = {
    Choice.A: ("first", _("A")),
    Choice.TIE: ("tie", _("Tie")),
    Choice.B: ("second", _("B")),
    Choice.BOTH_BAD: ("both_bad", _("Both bad")),
}


@dataclass(frozen=True)
class Option:
    code: int
    value: str
    text: object
    key: str


@dataclass(frozen=True)
class Question:
    criterion: Criterion
    field: str
    options: list[Option]
    chosen: Option | None


def questions(criteria: Iterable[Criterion], form: Mapping[str, object]) -> list[Question]:
    asked = []
    for criterion in criteria:
        field, options = f"q{criterion.pk}", _options(criterion)
        chosen = next((option for option in options if option.value == form.get(field)), None)
        asked.append(Question(criterion, field, options, chosen))
    return asked


def create_criteria_token(turn_id: int, criteria: Iterable[Criterion]) -> str:
    """A signed form value that records which criteria a turn's page showed."""
    return _sign(turn_id, "_".join(str(criterion.pk) for criterion in criteria))


def read_criteria_token(turn_id: int, token: str) -> set[int] | None:
    """The criterion ids in `token`, or None unless it was created for `turn_id`."""
    payload = token.rpartition("_")[0]
    if not constant_time_compare(token, _sign(turn_id, payload)):
        return None
    return {int(criterion_id) for criterion_id in payload.split("_") if criterion_id}


def _sign(turn_id: int, payload: str) -> str:
    signature = salted_hmac("annotation.criteria", f"{turn_id}:{payload}", algorithm="sha256")
    return f"{payload}_{signature.hexdigest()[:20]}"


def with_choices(choices: Mapping[Criterion, int]) -> list[Question]:
    """The form as someone would send it who chose these, by position."""
    blank = questions(choices, {})
    return [
        replace(one, chosen=next(o for o in one.options if o.code == choices[one.criterion]))
        for one in blank
    ]


def _options(criterion: Criterion) -> list[Option]:
    if criterion.compares:
        # A key means the same on every question, whichever choices that one offers.
        return [
            Option(code, *_POSITIONS[Choice(code)], str(code + 1)) for code in criterion.offered
        ]
    names = criterion.categories
    keys = [str(number) for number in range(1, len(names) + 1)]
    if criterion.kind == Criterion.Kind.SCORE and not names[0].startswith("-"):
        keys = names
    keys = ["0" if key == "10" and "0" not in keys else key for key in keys]
    return [
        Option(code, name, name, key if len(key) == 1 else "")
        for code, (name, key) in enumerate(zip(names, keys, strict=True))
    ]


def attention_answer(criterion: Criterion, shown_first: int) -> int:
    """The option that an attention check asks for: A or the first, or else B or the last."""
    if shown_first == Side.A:
        return 0
    return Choice.B if criterion.compares else len(criterion.categories) - 1


def attention_text(is_pair: bool, shown_first: int) -> str:
    wanted = (_("A"), _("B")) if is_pair else (_("the first option"), _("the last option"))
    said = _(
        "This is an attention check. To show that you are reading, choose %s for every question."
    )
    return said % wanted[shown_first != Side.A]
