"""Chatbot Arena battles, in the spellings of its three releases."""

from collections.abc import Iterable

from studies.formats import columns, values
from studies.formats.layouts.base import Layout, exchange, get, meaning, two_conversations
from studies.formats.rows import BadInput, Row

_WINNERS = {"model_a": "a", "model_b": "b", "tie (bothbad)": "both_bad"}
_ONE_HOT = {"winner_model_a": "a", "winner_model_b": "b", "winner_tie": "tie"}
_READ = {"id", "question_id", "model_a", "model_b", "winner", "judge", "prompt", *_ONE_HOT}
_TEXTS = ("conversation", "response", "full_conversation")
# Jurybox's own battles carry these too.
_OURS = ("task", "preference", "criterion", "rater_kind", "shown_first", "simulated")


class Arena(Layout):
    title = "Chatbot Arena battles"

    @classmethod
    def recognises(cls, row: Row) -> bool:
        return {
            "conversation_a",
            "conversation_b",
            "winner",
        } <= row.keys() or _ONE_HOT.keys() <= row.keys()

    def rows(self, row: Row) -> Iterable[Row]:
        if "winner" in row:
            choice = meaning(row, "winner", _WINNERS)
            a, b = (values.turns(get(row, f"conversation_{side}")) for side in "ab")
        else:
            chosen = [said for column, said in _ONE_HOT.items() if values.flag(get(row, column))]
            if len(chosen) != 1:
                raise BadInput(f"exactly one of {', '.join(_ONE_HOT)} must be 1")
            (choice,) = chosen
            a, b = (
                exchange(get(row, "prompt", list), get(row, f"response_{side}", list))
                for side in "ab"
            )
        # Jurybox's own export fills these two only because FastChat's Elo script requires them.
        placeholders = ("tstamp", "anony") if {"rater_kind", "criterion"} <= row.keys() else ()
        yield {
            "pair": row["question_id"] if "question_id" in row else get(row, "id"),
            "a_model": get(row, "model_a"),
            "b_model": get(row, "model_b"),
            # The vote covers the whole conversation, so all of it is kept.
            **two_conversations(a, b),
            "rater": row.get("judge"),
            "rater_kind": "human",
            "choice": choice,
            "shown_first": "a",
            "metadata": {
                key: value
                for key, value in row.items()
                if key not in _READ
                and key not in placeholders
                and not key.startswith(_OURS + _TEXTS)
                and columns.field_of(key) != "worker"
            },
            **{key: row[key] for key in _OURS if key in row},
        }
