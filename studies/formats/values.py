"""Single cells, read as the type that their field needs."""

import math
import re
import unicodedata
from typing import Any

import orjson

from studies.formats import limits
from studies.formats.rows import BadInput, quoted

Turns = list[dict[str, str]]

_YES = {"true", "yes", "y", "1", "1.0", "wahr", "vrai"}
_NO = {"", "false", "no", "n", "0", "0.0", "falsch", "faux"}
_ROLES = {"human": "user", "gpt": "assistant", "bot": "assistant", "model": "assistant"}
# Keys of a message that hold part of what was said or done, even as a plain string.
_CONTENT_KEY = re.compile(
    r"(tool|function)_?(calls?|uses?|results?|responses?|outputs?)|refusal|thinking|thoughts?"
    r"|reasoning(_?content)?|(image|audio|video|file|attachment|document)s?(_?(url|path|data)s?)?",
    re.IGNORECASE,
)
# Keys of a message whose list or object only describes it. Any other may hold content.
_BOOKKEEPING_KEY = re.compile(
    r"(\w+_)?(metadata|meta|usage|logprobs|headers?|moderation|ids)|cache_control|labels?|tags"
)
_TEXT_PART_TYPES = ("", "text", "input_text", "output_text")


def text(value: Any) -> str:
    """Text exactly as written. A number or truth value in a typed file becomes its spelling."""
    if type(value) is str:
        if "\0" in value:
            raise BadInput("it holds a NUL character, which cannot be stored. Is it UTF-16?")
        if not value.isascii():
            try:
                value.encode()
            except UnicodeEncodeError:
                raise BadInput("it holds half of a character (a lone surrogate)") from None
        return value
    if value is None:
        raise BadInput('it has no value. For an empty text, write ""')
    if isinstance(value, list | dict | bytes):
        raise BadInput(f"it must be text, not {quoted(value)}")
    return str(value).lower() if isinstance(value, bool) else str(value)


def optional_text(value: Any) -> str:
    return "" if value is None else text(value)


def name(value: Any, longest: int = 200) -> str:
    """An id or name. Spaces around it are a slip of typing, and 7.0 is a table's way to say 7."""
    if type(value) is float and value.is_integer():
        if abs(value) >= 2**53:
            raise BadInput(f"{quoted(value)} is too long to be read exactly. Put it in quotes")
        value = int(value)
    written = "" if value is None else text(value).strip()
    if len(written) > longest:
        raise BadInput(f"a name or id has at most {longest} characters; this has {len(written):,}")
    return written


def key(value: Any) -> str:
    return name(value, 500)


def word(value: Any) -> str:
    return name(value).casefold()


def fold(name: str) -> str:
    """Return a key under which case, full-width letters and composed accents compare equal."""
    return unicodedata.normalize("NFKC", name).casefold()


def flag(value: Any) -> bool:
    spelled = word(value)
    if spelled not in _YES and spelled not in _NO:
        raise BadInput(f"it must be true or false, not {quoted(value)}")
    return spelled in _YES


def number(value: Any) -> float | None:
    written = name(value)
    if written.casefold() in ("", "na", "n/a", "nan", "null", "none"):
        return None
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", written):
        raise BadInput(f"in {written!r} the comma could mark decimals or thousands. Use a point")
    try:
        parsed = float(written.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        parsed = math.nan
    if not math.isfinite(parsed) or "_" in written:
        raise BadInput(f"it must be a number, not {quoted(value)}")
    return parsed


def seconds(value: Any) -> float | None:
    parsed = number(value)
    if parsed is not None and parsed < 0:
        raise BadInput(f"a time cannot be negative, as {quoted(value)} is")
    return parsed


def count(value: Any) -> int | None:
    parsed = number(value)
    if parsed is not None and not (parsed.is_integer() and 0 <= parsed < 10**9):
        raise BadInput(f"it must be a whole number from 0, not {quoted(value)}")
    return None if parsed is None else int(parsed)


def structure(value: Any) -> Any:
    """A list or object, which a table holds as JSON text."""
    if not isinstance(value, str):
        return value
    try:
        return orjson.loads(value) if value.strip() else None
    except orjson.JSONDecodeError as error:
        raise BadInput(f"it must be JSON ({error.msg})") from None


def turns(value: Any) -> Turns:
    """A conversation, as chat APIs write it."""
    messages = structure(value) or []
    if not isinstance(messages, list) or not all(isinstance(one, dict) for one in messages):
        raise BadInput('a conversation must be a list of {"role": …, "content": …}')
    return [_turn(message) for message in messages]


def _turn(message: dict[str, Any]) -> dict[str, str]:
    if len(message) > 2:
        _refuse_other_content(message)
    role = word(message.get("role", message.get("from")))
    content = message.get("content", message.get("value"))
    if not role or content is None:
        _refuse_other_content(message)
        raise BadInput("each turn of a conversation needs a role and a content")
    if isinstance(content, list):
        content = "\n\n".join(map(_read_text_part, content))
    return {"role": _ROLES.get(role, role), "content": text(content)}


def _read_text_part(part: Any) -> str:
    if not isinstance(part, dict):
        raise BadInput(f'a part of a turn must be {{"text": …}}, not {quoted(part)}')
    if (part_type := word(part.get("type"))) not in _TEXT_PART_TYPES:
        raise _describe_unsupported(f"a part of type {quoted(part_type)}")
    _refuse_other_content(part)
    if part.get("text") is None:
        raise _describe_unsupported("a part without text")
    return text(part["text"])


def _refuse_other_content(message: dict[str, Any]) -> None:
    """Raters would judge a different conversation if a tool call or an image were dropped."""
    for key, value in message.items():
        if not value or key in ("content", "value"):
            continue
        is_structure = isinstance(value, list | dict) and not _BOOKKEEPING_KEY.fullmatch(key)
        if is_structure or _CONTENT_KEY.fullmatch(key):
            raise _describe_unsupported(quoted(key))


def _describe_unsupported(part: str) -> BadInput:
    return BadInput(
        f"a turn holds {part}, and only text can be shown to annotators and judges. Write it into "
        "the turn's content as text, or remove it"
    )


def storable(value: Any, depth: int = 0) -> Any:
    """Metadata as JSON that both databases accept."""
    if depth > limits.NESTING:
        raise BadInput(f"it is nested more than {limits.NESTING} deep, the limit")
    if type(value) is str:
        return text(value)
    if isinstance(value, dict):
        return {text(name): storable(inner, depth + 1) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [storable(inner, depth + 1) for inner in value]
    if value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63):
        return value
    return text(value)
