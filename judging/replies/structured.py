"""A JSON object, asked for by structured output."""

import re
from collections.abc import Sequence
from typing import Any

from judging.replies.base import Asked, Reading, find_preferred_choices, parse_pair_label
from judging.replies.json_objects import JsonObject, Members, find_objects, is_single_object
from studies.models import Choice

_NAMES = {Choice.A: "A", Choice.B: "B", Choice.TIE: "tie", Choice.BOTH_BAD: "both_bad"}
_VERDICT, _REASONING = "verdict|rating|score|grade|winner", "reasoning|justification|explanation"
# In a reply about a pair, "grade": "A" or "score": 8 describes something else.
_PAIR_VERDICT = "verdict|rating|winner"
_VERDICT_KEY = re.compile(rf"(?:q\d+_)?(?:{_VERDICT})", re.I)
# What may follow an object without being prose: a code fence, an array's end, a closing tag.
_CLOSING_MARKUP = re.compile(r"(?:[\s`*.\]]|</\w{1,30}>)*+")
_RETRACTION = re.compile(
    r"\b(actually|wait|correction|however|but|instead|reconsider\w*|second thoughts?|example|"
    r"on reflection|sorry|oops|I meant|cannot|unable|unsure|verdict)\b|n't|</\w",
    re.I,
)


def _prefixes(asked: Sequence[Asked]) -> list[str]:
    return [""] if len(asked) == 1 else [f"q{number}_" for number in range(1, len(asked) + 1)]


class Json:
    kinds = ("pair", "grade", "score")

    def instruction(self, asked: Sequence[Asked], reasons: bool) -> str:
        keys = [
            f'Its "{prefix}reasoning" holds a few sentences. ' * reasons
            + f'Its "{prefix}verdict" is '
            + one.listed(_NAMES, "{}" if one.kind == "score" else '"{}"')
            + "."
            for prefix, one in zip(_prefixes(asked), asked, strict=True)
        ]
        return " ".join(["Reply with one JSON object and nothing else.", *keys])

    def schema(self, asked: Sequence[Asked], reasons: bool) -> dict[str, Any]:
        properties: dict[str, Any] = {}
        for prefix, one in zip(_prefixes(asked), asked, strict=True):
            if reasons:
                properties[f"{prefix}reasoning"] = {"type": "string"}
            sides = [name for code, name in _NAMES.items() if code in one.options]
            names = {"pair": sides, "grade": list(one.options.values()), "score": list(one.options)}
            properties[f"{prefix}verdict"] = {
                "type": "integer" if one.kind == "score" else "string",
                "enum": names[one.kind],
            }
        return {
            "type": "object",
            "properties": properties,
            "required": list(properties),
            "additionalProperties": False,
        }

    def read(self, text: str, asked: Sequence[Asked], shown: Sequence[str]) -> list[Reading]:
        members = _get_stated_members(text, shown)
        readings = []
        for prefix, one in zip(_prefixes(asked), asked, strict=True):
            keys = _PAIR_VERDICT if one.kind == "pair" else _VERDICT
            said = _values(members, f"{prefix}verdict") or _values(members, f"{prefix}({keys})")
            codes = {_code(str(value), one) for value in said}
            why = next(
                (
                    value
                    for value in _values(members, f"{prefix}({_REASONING})")
                    if isinstance(value, str)
                ),
                "",
            )
            value = codes.pop() if len(codes) == 1 else None
            readings.append(Reading(value, text if value is None else why))
        return readings


def _code(said: str, asked: Asked) -> float | None:
    if asked.kind != "pair":
        return asked.code_of(said)
    # "N" stands for neither.
    return Choice.TIE if said.strip().casefold() == "n" else parse_pair_label(said)


def _values(members: Members, key: str) -> list[Any]:
    return [value for name, value in members if re.fullmatch(key, name, re.I)]


def _get_stated_members(text: str, shown: Sequence[str]) -> Members:
    """Return the members of all of the judge's own verdict objects, so that conflicts show.

    Return none unless the last of these objects is the judge's conclusion."""
    objects = [
        json_object
        for json_object in find_objects(text)
        if any(_VERDICT_KEY.fullmatch(key) for key, _ in json_object.members)
    ]
    # A reply that is exactly one valid object quotes nothing, and is the usual case.
    if len(objects) == 1 and objects[0].is_valid and is_single_object(text):
        return objects[0].members
    sources = [_remove_syntax(shown_text) for shown_text in shown]
    objects = [json_object for json_object in objects if not _is_quoted(json_object, text, sources)]
    if not objects or not _is_conclusion(objects[-1], text):
        return ()
    members = tuple(member for json_object in objects for member in json_object.members)
    stated_choices = {
        parse_pair_label(str(value)) for value in _values(members, _VERDICT_KEY.pattern)
    }
    return () if find_preferred_choices(text[objects[-1].end :]) - stated_choices else members


def _remove_syntax(text: str) -> str:
    """Models change the spacing, quotation marks and escapes of JSON that they quote."""
    return re.sub(r"[\s\"'“”\\,]", "", text.casefold())


def _get_line_prefix(json_object: JsonObject, text: str) -> str:
    return text[text.rfind("\n", 0, json_object.start) + 1 : json_object.start].strip()


def _is_quoted(json_object: JsonObject, text: str, sources: list[str]) -> bool:
    """Return whether the verdict of `json_object` may be copied from one of the `sources`."""
    if _get_line_prefix(json_object, text).startswith(">"):
        return True
    passages = [text[json_object.start : json_object.end]]
    if not json_object.is_valid or len(json_object.members) == 1:
        # A quotation can omit the other members. With unescaped quotes, a member of the object
        # cannot be told from a quotation of one.
        passages += [
            f"{key}:{value}" for key, value in json_object.members if _VERDICT_KEY.fullmatch(key)
        ]
    return any(passage in source for passage in map(_remove_syntax, passages) for source in sources)


def _is_conclusion(json_object: JsonObject, text: str) -> bool:
    """It ends the reply, or has lines of its own and is followed only by a harmless remark."""
    remainder = text[json_object.end :]
    if _CLOSING_MARKUP.fullmatch(remainder):
        return True
    has_own_lines = not _get_line_prefix(json_object, text) and bool(
        _CLOSING_MARKUP.fullmatch(remainder.partition("\n")[0])
    )
    return has_own_lines and not _RETRACTION.search(remainder)
