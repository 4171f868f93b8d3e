"""Finding JSON objects in a model's text, including those with common syntax errors."""

import json
import re
from dataclasses import dataclass
from typing import Any

# As pairs, so that a key that is given twice cannot hide its first value.
Members = tuple[tuple[str, Any], ...]

# A decoding error takes time proportional to its offset, so the number of attempts is limited.
_MAX_OBJECT_COUNT = 50
# Models often leave line breaks in strings unescaped.
_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=tuple)
_QUOTES = "\"'“”"
_KEY = (
    rf"[ \t\r\n]{{0,40}}+(?:[{_QUOTES}](?P<quoted>[\w -]{{1,60}})[{_QUOTES}]|"
    r"(?P<bare>(?:q\d{1,3}_)?(?:verdict|reasoning)))[ ]?:"
)
_OBJECT_START = re.compile(rf"\{{{_KEY}")
# A member follows a brace, a comma, or a line break after a string whose comma is missing.
_TOKEN = re.compile(rf"(?P<separator>[{{,]|(?<=\")\r?\n){_KEY}|[{{}}]")
_ESCAPE = re.compile(r'\\(["\\/]|n(?![a-z])|u[0-9a-fA-F]{4})')


@dataclass(frozen=True)
class JsonObject:
    start: int
    end: int
    members: Members
    # False if the members were recovered from invalid JSON.
    is_valid: bool


def find_objects(text: str) -> list[JsonObject]:
    """Return the top-level objects in `text`, or none if their boundaries are uncertain."""
    objects: list[JsonObject] = []
    offset = 0
    while match := _OBJECT_START.search(text, offset):
        json_object = _parse_object(text, match.start())
        if json_object is None or len(objects) == _MAX_OBJECT_COUNT:
            return []
        objects.append(json_object)
        offset = json_object.end
    return objects


def is_single_object(text: str) -> bool:
    """Return whether `text` is one object, with or without a Markdown code fence."""
    text = remove_code_fence(text)
    json_object = _parse_object(text, 0) if _OBJECT_START.match(text) else None
    return json_object is not None and json_object.end == len(text)


def remove_code_fence(text: str) -> str:
    return re.sub(r"\A```(?:json)?", "", text.strip(), flags=re.I).removesuffix("```").strip()


def _parse_object(text: str, start: int) -> JsonObject | None:
    try:
        members, end = _DECODER.raw_decode(text, start)
    except ValueError, RecursionError:
        return _recover_object(text, start)
    return JsonObject(start, end, members, is_valid=True)


def _recover_object(text: str, start: int) -> JsonObject | None:
    """Split the object at `start` at its keys, without relying on where its strings end.

    This tolerates unescaped quotes, LaTeX backslashes, single quotes and stray commas. Keys
    inside nested braces are skipped. Return None if the braces never balance."""
    members = []
    depth, key, value_start = 0, "", start
    for token in _TOKEN.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0][0], 0)
        starts_member = depth == 1 and token["separator"] is not None
        if key and (starts_member or depth == 0):
            members.append((key, _recover_value(text[value_start : token.start()])))
        if depth == 0:
            return JsonObject(start, token.end(), tuple(members), is_valid=False)
        if starts_member:
            key, value_start = token["quoted"] or token["bare"], token.end()
    return None


def _recover_value(source: str) -> str:
    source = source.strip().removesuffix(",").rstrip()
    if len(source) >= 2 and source[0] in _QUOTES and source[-1] in _QUOTES:
        source = source[1:-1]
    # Other escapes stay as written: \times and \frac are likelier than a tab or a form feed.
    return _ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), source)
