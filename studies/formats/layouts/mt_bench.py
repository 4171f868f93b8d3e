"""MT-Bench: the released judgments, and FastChat's own question, answer and judgment files."""

import re
from collections.abc import Iterable
from typing import Any

from studies.formats import values
from studies.formats.layouts.base import Layout, exchange, get, meaning, swapped, two_conversations
from studies.formats.rows import BadInput, Row
from studies.formats.values import Turns

# Released rows lack the category, but the benchmark numbers its questions in tens from 81.
_CATEGORIES = (
    "writing",
    "roleplay",
    "reasoning",
    "math",
    "coding",
    "extraction",
    "stem",
    "humanities",
)
_WINNERS = {"model_a": "a", "model_b": "b", "tie (inconsistent)": "tie"}
# The second game's winner is already mapped back to the same two models.
_GAME_WINNERS = {"model_1": "a", "model_2": "b", "error": "invalid"}


class MTBench(Layout):
    title = "MT-Bench"

    def __init__(self) -> None:
        super().__init__()
        self._questions: dict[str, Row] = {}
        self._answers: dict[tuple[str, str], list[Any]] = {}
        self._judged = False

    @classmethod
    def recognises(cls, row: Row) -> bool:
        if "question_id" not in row or "rater_kind" in row:
            return False
        if "conversation_a" in row:
            # Arena battles have the same keys, but other ids and other voters.
            voter = re.fullmatch(r"(expert|author)_\d+|gpt4_pair", str(row.get("judge")))
            return type(row["question_id"]) is int or bool(voter)
        return "turns" in row or "g1_winner" in row or {"model_id", "choices"} <= row.keys()

    def stage(self, row: Row) -> int:
        return 0 if "turns" in row or "choices" in row else 1

    def rows(self, row: Row) -> Iterable[Row]:
        question = values.name(get(row, "question_id"))
        if "turns" in row:
            self._questions[question] = {
                "turns": get(row, "turns", list),
                "task": row.get("category"),
            }
        elif "choices" in row:
            first = next(iter(get(row, "choices", list)), None)
            self._answers[question, values.name(get(row, "model_id"))] = get(first, "turns", list)
        else:
            self._judged = True
            turn = values.count(get(row, "turn"))
            if not turn:
                raise BadInput("turns are numbered from 1", column="turn")
            yield from (self._games if "g1_winner" in row else self._vote)(row, question, turn)

    def _vote(self, row: Row, question: str, turn: int) -> Iterable[Row]:
        # Both turns are present even when only the first was judged.
        sides = [
            (
                values.name(get(row, f"model_{side}")),
                values.turns(get(row, f"conversation_{side}"))[: 2 * turn],
            )
            for side in "ab"
        ]
        judge = values.name(get(row, "judge"))
        is_model = judge.casefold().startswith(("gpt", "claude", "gemini", "llama"))
        label = {
            "rater": judge,
            "rater_kind": "judge" if is_model else "human",
            "choice": meaning(row, "winner", _WINNERS),
            # The model's row sums up both orders.
            "shown_first": "" if is_model else "a",
            "comment": "The two orders disagreed." if "inconsistent" in str(row["winner"]) else "",
        }
        yield self._row(question, turn, sides, label)

    def _games(self, row: Row, question: str, turn: int) -> Iterable[Row]:
        sides = []
        for model in (values.name(get(row, f"model_{number}")) for number in (1, 2)):
            if question not in self._questions or (question, model) not in self._answers:
                raise BadInput(
                    f"question {question} or the answer of {model!r} is missing. Import "
                    "question.jsonl and the models' answer files together with the judgments"
                )
            asked, answered = self._questions[question]["turns"], self._answers[question, model]
            sides.append((model, exchange(asked[:turn], answered[:turn])))
        for game, shown_first in (("g1", "a"), ("g2", "b")):
            label = {
                "rater": next(iter(get(row, "judge", list)), ""),
                "rater_kind": "judge",
                "choice": meaning(row, f"{game}_winner", _GAME_WINNERS),
                "shown_first": shown_first,
                "comment": row.get(f"{game}_judgment"),
            }
            yield self._row(question, turn, sides, label)

    def _row(self, question: str, turn: int, sides: list[tuple[str, Turns]], label: Row) -> Row:
        if any(len(conversation) != 2 * turn for _, conversation in sides):
            raise BadInput(f"a conversation has no turn {turn}")
        # A pair recurs with its sides swapped, and must stay one pair.
        if sides[0][0] > sides[1][0]:
            sides = sides[::-1]
            label |= {key: swapped(label[key]) for key in ("choice", "shown_first")}
        (a_model, a), (b_model, b) = sides
        return {
            "pair": f"{question}-turn{turn}-{a_model}-vs-{b_model}",
            "task": self._task(question),
            "a_model": a_model,
            "b_model": b_model,
            "metadata": {"question_id": question, "turn": turn},
            **two_conversations(a, b),
            **label,
        }

    def _task(self, question: str) -> Any:
        if question in self._questions:
            return self._questions[question]["task"]
        numbers = [str(number) for number in range(81, 161)]
        return _CATEGORIES[numbers.index(question) // 10] if question in numbers else ""

    def finish(self) -> Iterable[Row]:
        if self._judged:
            return
        if not self._answers or any(
            question not in self._questions for question, _ in self._answers
        ):
            raise BadInput("import question.jsonl and the models' answer files together")
        for (question, model), answers in self._answers.items():
            self.notes["answers came without judgments, so their first turns are responses"] += 1
            for prompt, response in zip(
                self._questions[question]["turns"][:1], answers, strict=False
            ):
                yield {
                    "task": self._task(question),
                    "prompt": prompt,
                    "response": response,
                    "model": model,
                }
