"""Which of Jurybox's fields a file's columns hold."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from studies.formats.rows import BadInput

# Each field with its description and the other names that people give it, likeliest first.
FIELDS: dict[str, tuple[str, str]] = {
    "pair": ("Id of the pair or item", "item pair_id item_id id"),
    "task": ("Task", "category task_name task_type"),
    "prompt": ("Prompt", "instruction question query input conversation messages prompt_text"),
    "history": ("Earlier turns of the conversation", ""),
    "preference": ("Stated preference", "stated_preference style_preference user_preference"),
    "reference": (
        "Reference answer",
        "references reference_answer reference_answers expected expected_output ground_truth",
    ),
    "a": (
        "Response A",
        "response_a answer_a output_a text_a completion_a summary_a"
        " response_1 answer_1 output_1 text_1 completion_1 summary_1 sum_1",
    ),
    "b": (
        "Response B",
        "response_b answer_b output_b text_b completion_b summary_b"
        " response_2 answer_2 output_2 text_2 completion_2 summary_2 sum_2",
    ),
    "a_model": ("Model of A", "model_a generator_a system_a model_1 generator_1 system_1"),
    "b_model": ("Model of B", "model_b generator_b system_b model_2 generator_2 system_2"),
    "a_history": ("Earlier turns on side A only", ""),
    "b_history": ("Earlier turns on side B only", ""),
    "response": ("Single response", "output completion generation answer"),
    "model": ("Model of the single response", "generator model_name"),
    "single": ("Whether the row holds A alone, among pairs", ""),
    "item_purpose": ("Purpose of the item", ""),
    "criterion": ("Criterion", "criteria aspect dimension"),
    "rater": ("Rater", "annotator rater_id annotator_id labeler labeller"),
    "worker": ("Crowd worker's id, kept private", "worker_id prolific_pid participant_id"),
    "judge": ("Judge's name", "judge_name judge_model"),
    "rater_kind": ("Kind of rater: human, judge or gold", "rater_type"),
    "choice": ("Choice or grade", "winner label verdict vote grade preferred"),
    "shown_first": ("Response shown first", ""),
    "score_a": ("Score of A", "a_score"),
    "score_b": ("Score of B", "b_score"),
    "seconds": ("Seconds taken", "work_time_in_seconds lead_time"),
    "offered": ("Choices that the criterion offers", ""),
    "repeat": ("Repeat number", ""),
    "purpose": ("Purpose of the label", ""),
    "simulated": ("Whether simulated", ""),
    "excluded": ("Whether excluded", ""),
    "comment": ("Comment or reasoning", "reasoning rationale explanation"),
}
METADATA, IGNORE = "metadata", "ignore"
# An id of the vote rather than of the item: rows with the same texts are one item, under the first
# row's id. No column gets this by its name alone.
ROW_ID = "row_id"
ABOUT_LABELS = set(list(FIELDS)[list(FIELDS).index("criterion") :])
# Several columns may feed these: prompts are joined, and each choice column is a criterion.
_MANY = {"prompt", "reference", "choice", METADATA, IGNORE}
# A wrong guess between two columns would change what is compared, so these are never guessed.
_NO_GUESS = {"prompt", "a", "b", "response", "choice"}


@lru_cache(4096)
def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


_KNOWN = {
    plain(name): (field, rank)
    for field, (_, others) in FIELDS.items()
    for rank, name in enumerate([field, *others.split()])
}


def is_known(name: str) -> bool:
    return plain(name) in _KNOWN


def field_of(name: str) -> str | None:
    return _KNOWN.get(plain(name), (None,))[0]


def _spare(field: str) -> str:
    """What becomes of a column that is not needed. Every viewer can read metadata."""
    return IGNORE if field == "worker" else METADATA


def recognise(names: Iterable[str], chosen: Mapping[str, str]) -> dict[str, list[str]]:
    """Each field's candidate columns: the user's choice, or else those with the likeliest name."""
    wanted = {plain(column): field for column, field in chosen.items()}
    found: dict[str, list[tuple[int, str]]] = {}
    for name in names:
        field, rank = _KNOWN.get(plain(name), (METADATA, 0))
        if plain(name) in wanted:
            field, rank = wanted[plain(name)], -1
        found.setdefault(field, []).append((rank, name))
    if ROW_ID in found:
        found.setdefault(METADATA, []).extend(found.pop("pair", []))
    fields: dict[str, list[str]] = {METADATA: [name for _, name in found.pop(METADATA, [])]}
    for field, candidates in found.items():
        best = min(rank for rank, _ in candidates)
        for rank, name in candidates:
            stays = rank == best or (best > 0 and field in _NO_GUESS)
            fields.setdefault(field if stays else _spare(field), []).append(name)
    if "a" in fields and "b" in fields:
        # Beside a pair, "answer" or "model" is one more fact about it and no third response.
        fields[METADATA] += fields.pop("response", []) + fields.pop("model", [])
    rated = not fields.keys().isdisjoint(("rater", "judge", "worker"))
    scored = rated and "score_a" in fields
    scores = [
        name for name in fields[METADATA] if plain(name) in {"score", "rating"} - wanted.keys()
    ]
    if rated and scores and "choice" not in fields and not scored:
        fields["choice"] = scores
        fields[METADATA] = [name for name in fields[METADATA] if name not in scores]
    if fields.keys() & {"a", "b", "response"} and "choice" not in fields and not scored:
        # With no label in the row, a column such as "explanation" is a fact about the item.
        for field in [field for field in fields if field in ABOUT_LABELS]:
            fields.setdefault(_spare(field), []).extend(fields.pop(field))
    return fields


@dataclass(frozen=True)
class Columns:
    """A checked assignment of one set of column names to fields."""

    one: dict[str, str]
    many: dict[str, list[str]]
    metadata: list[str]
    ignored: list[str]
    has_row_ids: bool

    @classmethod
    def of(cls, names: Iterable[str], chosen: Mapping[str, str]) -> Columns:
        fields = recognise(names, chosen)
        wanted = {plain(column) for column in chosen}
        metadata = fields.pop(METADATA)
        ignored = fields.pop(IGNORE, [])
        has_row_ids = ROW_ID in fields
        if has_row_ids:
            fields["pair"] = fields.pop(ROW_ID)
        for field, columns in fields.items():
            if len(columns) > 1 and not (field in _MANY and plain(columns[0]) in wanted):
                raise BadInput(
                    f"{' and '.join(map(repr, columns))} could each be the {field}. "
                    f"Say which (--column {field}={columns[0]})"
                )
        return cls(
            one={field: columns[0] for field, columns in fields.items()},
            many={field: columns for field, columns in fields.items() if len(columns) > 1},
            metadata=metadata,
            ignored=ignored,
            has_row_ids=has_row_ids,
        )

    @property
    def has_texts(self) -> bool:
        return not self.one.keys().isdisjoint(("a", "b", "response"))

    @property
    def has_labels(self) -> bool:
        return "choice" in self.one or "score_a" in self.one
