"""TRL's preference data: a chosen and a rejected response."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from xxhash import xxh3_64_intdigest

from studies.formats import columns, values
from studies.formats.layouts.base import Layout, get, two_conversations
from studies.formats.rows import BadInput, Row
from studies.formats.values import Turns

_READ = ("prompt", "chosen", "rejected")
# Fields that some files add, Jurybox's own among them.
_OURS = ("task", "preference", "criterion", "rater", "rater_kind", "simulated", "worker")


class Preferences(Layout):
    title = "TRL preference data"
    ties = False

    @classmethod
    def recognises(cls, row: Row) -> bool:
        return {"chosen", "rejected"} <= row.keys()

    def rows(self, row: Row) -> Iterable[Row]:
        prompt = _parsed(row.get("prompt"))
        chosen, rejected = _parsed(get(row, "chosen")), _parsed(get(row, "rejected"))
        # By hash, so that A is not always the winner and a reversed row is the same pair.
        a, b = sorted((chosen, rejected), key=lambda side: xxh3_64_intdigest(ascii(side).encode()))
        if isinstance(a, list) != isinstance(b, list):
            raise BadInput("chosen and rejected must both be texts, or both conversations")
        if isinstance(a, list):
            before = _get_missing_prompt(prompt, a)
            texts = two_conversations(before + a, before + b)
        else:
            texts = {"prompt": prompt, "a": a, "b": b} if "prompt" in row else _split(a, b)
        ours = {key: value for key, value in row.items() if columns.field_of(key) in _OURS}
        yield {
            **texts,
            "choice": "a" if a is chosen else "b",
            "metadata": {key: value for key, value in row.items() if key not in (*_READ, *ours)},
            **ours,
        }


def _get_missing_prompt(prompt: Turns | str, conversation: Turns) -> Turns:
    """Return the turns of `prompt` that `conversation` does not repeat at its start."""
    if isinstance(prompt, str):
        opens_with_answer = not conversation or conversation[0]["role"] == "assistant"
        return [{"role": "user", "content": prompt}] if prompt and opens_with_answer else []
    for start in range(len(prompt)):
        if prompt[start:] == conversation[: len(prompt) - start]:
            return prompt[:start]
    return prompt


def _parsed(value: Any) -> Any:
    """A conversation, which a table holds as JSON text, or else a text."""
    if isinstance(value, str) and re.match(r'\[\s*\{\s*"(role|content)"', value):
        with suppress(BadInput):
            value = values.structure(value)
    return values.turns(value) if isinstance(value, list) else values.optional_text(value)


def _split(a: str, b: str) -> Row:
    """Both texts begin with the prompt. They may also begin their answers alike, so cut at the
    assistant's last cue if there is one, and otherwise between words."""
    differences = (at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    shared = a[: next(differences, len(b))]
    cue = shared.rfind("Assistant:")
    cut = cue + len("Assistant:") if cue >= 0 else max(shared.rfind(" "), shared.rfind("\n"), 0)
    return {"prompt": a[:cut], "a": a[cut:], "b": b[cut:]}
