"""Checks a mapping of columns to fields against the values in a file's first rows.

A mapping that would store the wrong thing raises `BadInput`, with the options that correct it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from studies.formats.columns import Columns, plain
from studies.formats.inference import (
    find_side_columns,
    get_cells,
    holds_pair_votes,
    list_prose_columns,
    list_scalars,
)
from studies.formats.rows import BadInput, Row, quoted
from studies.formats.vocabulary import get_grade_rank, holds_votes, is_unambiguous_vote, is_vote
from studies.importing.options import Options
from studies.importing.pairing import MISSING_PROMPT

_VERDICT_COLUMN = re.compile(r"judge?ment|decision|verdict|predict")
_KEY_COLUMN = re.compile(r"gold|human|truth|expected|reference|correct|key")
_THIRD_OPTION_COLUMN = re.compile(r"(?<![^\W_])[cC](?![^\W_])|(?<!\d)3$")
# The most distinct answers that a vote has: a, b, tie and both bad.
_CHOICE_COUNT = 4
_CHOICE_LENGTH_LIMIT = 20


class MappingValidator:
    def __init__(
        self, columns: Columns, sample: Sequence[Row], chosen: Mapping[str, str], options: Options
    ) -> None:
        """`chosen` is the user's own mapping, which overrules a suspicion about those columns."""
        self._columns, self._fields, self._options = columns, columns.one, options
        self._sample = sample
        self._chosen_names = set(map(plain, chosen))

    def validate(self) -> None:
        self._validate_responses()
        self._validate_generators()
        self._validate_pairing()
        self._validate_judge_labels()

    def list_warnings(self) -> Iterator[str]:
        """Describe the columns that look like labels and are not read as labels."""
        for name in self._list_spare_columns():
            texts = {text.casefold() for text in list_scalars(get_cells(self._sample, name))}
            if any(map(is_unambiguous_vote, texts)) or (
                "a" in self._fields and texts == {"a", "b"}
            ):
                yield f"{quoted(name)} seems to hold votes, and is not read as labels"

    def _list_spare_columns(self) -> list[str]:
        return [name for name in self._columns.metadata if plain(name) not in self._chosen_names]

    def _validate_responses(self) -> None:
        has_idle_rater = not self._columns.has_labels and any(
            plain(name) in ("rater", "annotator", "raterid", "annotatorid", "workerid")
            for name in [*self._columns.metadata, *self._columns.ignored]
        )
        for field in ("response", "a", "b"):
            name = self._fields.get(field)
            if name is None or plain(name) in self._chosen_names:
                continue
            cells = get_cells(self._sample, name)
            if (holds_pair_votes(cells) and all(map(is_vote, cells))) or (
                field == "response" and self._may_choose_between_texts(cells, has_idle_rater)
            ):
                remedy = "the two responses (--column a=NAME --column b=NAME)"
            elif (
                field == "response"
                and has_idle_rater
                and cells
                and all(map(_is_answer_word, cells))
            ):
                remedy = "the response (--column response=NAME)"
            else:
                continue
            examples = ", ".join(map(quoted, list(dict.fromkeys(map(str, cells)))[:3]))
            raise BadInput(
                f"it holds labels such as {examples}, but would be read as a response. Map it to "
                f"the choice (--column choice={name}) and name {remedy}. If these really are "
                f"responses, confirm the mapping (--column {field}={name})",
                column=name,
            )

    def _may_choose_between_texts(self, cells: Sequence[Any], has_idle_rater: bool) -> bool:
        """Whether `cells`, such as "A", "2" or "links", could be votes on two unmapped columns."""
        answers = set(map(str, cells))
        if self._columns.has_labels or not 0 < len(answers) <= _CHOICE_COUNT:
            return False
        names = list_prose_columns(self._sample, self._list_spare_columns())
        if len(names) < 2 or any(map(_THIRD_OPTION_COLUMN.search, names)):
            return False
        has_side_names = bool(find_side_columns(names))
        if holds_votes(cells):
            return has_side_names or has_idle_rater
        is_categorical = len(answers) < len(cells) / 2 and (
            max(map(len, answers)) <= _CHOICE_LENGTH_LIMIT
        )
        return is_categorical and has_idle_rater

    def _validate_generators(self) -> None:
        fields = self._fields
        if {"response", "a_model", "b_model"} <= fields.keys():
            raise BadInput(
                f"{fields['a_model']!r} and {fields['b_model']!r} name two models, but "
                f"{fields['response']!r} would be read as a single response. Name both responses "
                "(--column a=NAME --column b=NAME), or keep the models' columns as metadata "
                f"(--column metadata={fields['a_model']} --column metadata={fields['b_model']})"
            )

    def _validate_pairing(self) -> None:
        """With no prompt, all responses of a task are paired as answers to one question."""
        fields = self._fields
        if "response" not in fields or "prompt" in fields or self._options.pairing in ("", "none"):
            return
        # Where the models are named, `Pairing` checks all rows of all files.
        has_key = "pair" in fields or bool(self._columns.metadata)
        if has_key and not get_cells(self._sample, fields.get("model", "")):
            raise BadInput(MISSING_PROMPT)

    def _validate_judge_labels(self) -> None:
        """Benchmarks of judges keep the answer key and the judge's verdicts in one row."""
        fields, rater_kind = self._fields, self._options.rater_kind
        is_by_judge = rater_kind == "judge" or ("judge" in fields and not rater_kind)
        choice_name = fields.get("choice")
        if not is_by_judge or choice_name is None or "rater_kind" in fields:
            return
        if "judge" in plain(choice_name) or _VERDICT_COLUMN.search(plain(choice_name)):
            return
        answers = {str(cell).casefold() for cell in get_cells(self._sample, choice_name)}
        answers |= {"a", "b"} if "a" in fields else set()
        for name in self._list_spare_columns():
            is_verdict_name = bool(_VERDICT_COLUMN.search(plain(name)))
            is_candidate = (
                is_verdict_name or "judge" in plain(name) or plain(choice_name) == "label"
            )
            if not is_candidate or _KEY_COLUMN.search(plain(name)):
                continue
            if all(
                plain(str(row.get(name))) == plain(str(row.get(choice_name)))
                for row in self._sample
            ):
                continue  # a copy of the verdict, such as the judge's raw reply
            # Under another name, a number that equals an answer is more likely a count.
            if any(
                is_unambiguous_vote(text)
                or (text.casefold() in answers and (is_verdict_name or not text.isdigit()))
                for text in list_scalars(get_cells(self._sample, name))
            ):
                judge_option = f" --column ignore={fields['judge']}" if "judge" in fields else ""
                raise BadInput(
                    f"{choice_name!r} would be stored as the judge's verdicts, but {name!r} holds "
                    f"verdicts too, so {choice_name!r} may be the answer key. If it is, import it "
                    f"as gold (--rater-kind gold{judge_option} --column ignore={name}), and the "
                    "judge's verdicts from a file with one row for each. Otherwise leave out "
                    f"{name!r} (--column ignore={name})"
                )


def _is_answer_word(cell: Any) -> bool:
    return get_grade_rank(str(cell).strip()) is not None
