"""Fields that a column's values reveal where its name alone would mislead."""

import re
from collections.abc import Iterable, Mapping, Sequence
from ipaddress import ip_address
from statistics import median
from typing import Any

from studies.formats import limits
from studies.formats.columns import IGNORE, METADATA, ROW_ID, plain, recognise
from studies.formats.rows import Row
from studies.formats.vocabulary import holds_votes, is_unambiguous_vote

_RATER_NAME = re.compile(
    r"(?:(rater|annotator|evaluator|reviewer|grader|labell?er|voter|assessor|coder)"
    r"|worker|turker|participant|respondent)(id|name|no|number)?(hash|hashed)?"
)
_EMAIL_ADDRESS = re.compile(r"([^<>@]*<)?[^<>@\s]+@[^<>@\s]+\.\w+>?")
_ADDRESS_LENGTH_LIMIT = 254
# Names of columns that differ in every row although they describe the vote.
_PER_VOTE_NAME = re.compile(
    r"time|date|duration|created|updated|submitted|session|assignment|user|comment|note"
)
# Responses up to this length, such as "yes" or a class name, recur in unrelated items.
_SHORT_RESPONSE_LENGTH = 20
# Two words, or Chinese, Japanese or Thai, which are written without spaces.
_PROSE = re.compile(r"\S \S|[\u0e00-\u0e7f\u3040-\u9fff]{4}")
_SIDE_TOKEN = re.compile(r"(?<![^\W_])[abAB](?![^\W_])|(?<!\d)[12]$")
_OTHER_SIDE = str.maketrans("abAB12", "baBA21")


def get_cells(sample: Iterable[Row], column: str) -> list[Any]:
    """Return the non-empty values of `column`."""
    return [row[column] for row in sample if row.get(column) not in (None, "", [], {})]


def list_scalars(value: Any, depth: int = 0) -> list[str]:
    """Return the text of each scalar in nested lists and objects."""
    if not isinstance(value, dict | list):
        return [] if value is None else [str(value).strip()]
    children = value.values() if isinstance(value, dict) else value
    if depth > limits.NESTING:
        return []
    return [text for child in children for text in list_scalars(child, depth + 1)]


def mirror_name(name: str) -> str:
    """Return the name of the other side's column: "text_b" for "text_a", "sum1" for "sum2"."""
    return _SIDE_TOKEN.sub(lambda token: token[0].translate(_OTHER_SIDE), name)


def holds_pair_votes(cells: Sequence[Any]) -> bool:
    """Whether `cells` are votes on pairs, and cannot be answers to a multiple-choice question."""
    return holds_votes(cells) and any(map(is_unambiguous_vote, cells))


def infer_fields(
    sample: Sequence[Row], names: Sequence[str], chosen: Mapping[str, str]
) -> dict[str, str]:
    """Return fields by column, for columns that `chosen` leaves open."""
    chosen_names = set(map(plain, chosen))
    open_names = [name for name in names if plain(name) not in chosen_names]
    inferred = _infer_vote_named_answer(sample, recognise(names, chosen), open_names)
    fields = recognise(names, {**inferred, **chosen})
    if "choice" not in fields:
        return inferred
    spare_names = [name for name in fields[METADATA] if name in open_names]
    inferred |= {name: IGNORE for name in spare_names if _holds_addresses(sample, name)}
    if fields.keys().isdisjoint(("rater", "worker", "judge")):
        raters = {name: _RATER_NAME.fullmatch(plain(name)) for name in spare_names}
        raters = {name: match for name, match in raters.items() if match}
        if len(raters) == 1:
            ((name, match),) = raters.items()
            # A crowd id or an address gets a pseudonym.
            inferred[name] = "rater" if match and match[1] and name not in inferred else "worker"
    if not fields.keys().isdisjoint(("a", "response")):
        for name in fields.get("pair", []):
            ids = list(map(str, get_cells(sample, name)))
            is_unique_id = plain(name) == "id" and name in open_names and len(set(ids)) == len(ids)
            if is_unique_id and _do_texts_identify_items(sample, fields, inferred):
                inferred[name] = ROW_ID
    return inferred


def _do_texts_identify_items(
    sample: Sequence[Row], fields: Mapping[str, list[str]], inferred: Mapping[str, str]
) -> bool:
    """Whether rows with equal texts are one item. They are not if the responses can be equal by
    chance and a metadata column, such as a document or an image, holds what was asked."""
    prompt_names = fields.get("prompt", [])
    response_name = (fields.get("a") or fields["response"])[0]
    length = median(len(str(row.get(response_name))) for row in sample)
    if length > _SHORT_RESPONSE_LENGTH and (prompt_names or "a" in fields):
        return True
    prompt_count = len({str([row.get(name) for name in prompt_names]) for row in sample})
    return not any(
        len(set(map(str, get_cells(sample, name)))) > max(prompt_count, len(sample) / 2)
        for name in fields[METADATA]
        if name not in inferred and not _PER_VOTE_NAME.search(plain(name))
    )


def _infer_vote_named_answer(
    sample: Sequence[Row], fields: Mapping[str, list[str]], open_names: Sequence[str]
) -> dict[str, str]:
    """Map a column named "answer" or "response" to the choice, if it holds votes on two texts."""
    answer_names = [name for name in open_names if plain(name) in ("answer", "response")]
    if "choice" in fields or len(answer_names) != 1:
        return {}
    cells = get_cells(sample, answer_names[0])
    names_two_models = "a_model" in fields and "b_model" in fields
    if not (holds_pair_votes(cells) or (names_two_models and holds_votes(cells))):
        return {}
    if "a" in fields and "b" in fields:
        return {answer_names[0]: "choice"}
    spare_names = [name for name in fields[METADATA] if name in open_names]
    side_names = find_side_columns(list_prose_columns(sample, spare_names))
    if not side_names:
        return {}
    return {side_names[0]: "a", side_names[1]: "b", answer_names[0]: "choice"}


def find_side_columns(names: Sequence[str]) -> list[str]:
    """Return the names for the sides a and b, if `names` holds exactly one such pair."""
    mirrored = [name for name in names if name != mirror_name(name) and mirror_name(name) in names]
    return sorted(mirrored) if len(mirrored) == 2 else []


def list_prose_columns(sample: Sequence[Row], names: Iterable[str]) -> list[str]:
    return [name for name in names if _holds_prose(get_cells(sample, name))]


def _holds_prose(cells: Sequence[Any]) -> bool:
    return (
        sum(isinstance(cell, str) and bool(_PROSE.search(cell)) for cell in cells) > len(cells) / 2
    )


def _holds_addresses(sample: Sequence[Row], column: str) -> bool:
    """E-mail or IP addresses. Beside labels they identify raters, and viewers read metadata."""
    if column == METADATA:
        return False  # an export's or a tool's own metadata of the item
    cells = get_cells(sample, column)
    return sum(any(map(_is_address, list_scalars(cell))) for cell in cells) > len(cells) / 2


def _is_address(text: str) -> bool:
    if len(text) > _ADDRESS_LENGTH_LIMIT:
        return False
    try:
        ip_address(text)
    except ValueError:
        return bool(_EMAIL_ADDRESS.fullmatch(text))
    return True
