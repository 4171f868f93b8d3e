"""AlpacaEval's model outputs and annotations."""

from collections.abc import Iterable
from typing import Any

from studies.formats import columns, values
from studies.formats.layouts.base import Layout, get
from studies.formats.rows import BadInput, Row, quoted

_READ = {
    *("instruction", "input", "dataset", "output", "generator", "preference", "annotator"),
    *("output_1", "output_2", "generator_1", "generator_2", "annotator_index"),
}


class AlpacaEval(Layout):
    title = "AlpacaEval"
    pairing = "all"
    rows_in_shown_order = False  # it shuffles the outputs before it asks

    def __init__(self) -> None:
        super().__init__()
        self._tasks: dict[str, Any] = {}

    @classmethod
    def recognises(cls, row: Row) -> bool:
        kinds = ({"output", "generator"}, {"output_1", "output_2", "preference"})
        # A sheet with ids, raters or grades merely shares some of these names.
        foreign = any(map(columns.is_known, row.keys() - _READ))
        return "instruction" in row and any(keys <= row.keys() for keys in kinds) and not foreign

    def rows(self, row: Row) -> Iterable[Row]:
        parts = (get(row, "instruction"), row.get("input"))
        prompt = "\n\n".join(filter(None, map(values.optional_text, parts)))
        # Files join on the instruction, and only some of them name its data set.
        shared = {"prompt": prompt, "task": self._tasks.setdefault(prompt, row.get("dataset"))}
        for key in row.keys() - _READ:
            self.notes[f"{quoted(key)} is no part of this format, and was not used"] += 1
        if "output" in row:
            yield shared | {"response": row["output"], "model": get(row, "generator")}
            return
        annotator = values.name(row.get("annotator"))
        by_person = "annotator_index" in row or annotator in ("", "human", "humans")
        index = values.name(row.get("annotator_index"))
        yield shared | {
            "a": get(row, "output_1"),
            "b": get(row, "output_2"),
            "a_model": row.get("generator_1"),
            "b_model": row.get("generator_2"),
            "rater": (index and f"annotator-{index}") if by_person else annotator,
            "rater_kind": "human" if by_person else "judge",
            "choice": self._choice(get(row, "preference")),
        }

    def _choice(self, written: Any) -> str:
        preference = values.number(written)
        if preference is None:
            return "invalid"
        if preference in (0, 1.5):
            return "tie"
        if not 1 <= preference <= 2:
            raise BadInput(
                f"it must be from 1 to 2, or 0, not {quoted(written)}", column="preference"
            )
        if preference not in (1, 2):
            self.notes["weighted preferences became a vote for the likelier output"] += 1
        return "a" if preference < 1.5 else "b"
