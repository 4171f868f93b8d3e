"""Crowd batch sheets: a row for each assignment, with Input.* and Answer.* columns."""

from collections.abc import Iterable, Sequence

from studies.formats import values
from studies.formats.columns import ABOUT_LABELS, IGNORE, METADATA, field_of, plain
from studies.formats.layouts.base import Layout
from studies.formats.rows import Row

_SIDES = {"a", "b", "tie", "equal", "same", "draw", "bothbad"}


class BatchSheet(Layout):
    title = "a crowd batch sheet"

    @classmethod
    def recognises(cls, row: Row) -> bool:
        return {"input", "answer"} <= {
            name.casefold().partition(".")[0] for name in row if "." in name
        }

    def suggest(self, sample: Sequence[Row]) -> dict[str, str]:
        fields: dict[str, str] = {}
        for column in sample[0]:
            kind, _, name = column.casefold().partition(".")
            if kind == "input":
                field = "pair" if name == "code" else field_of(name)
                field = field if field and field not in ABOUT_LABELS else METADATA
            elif kind == "answer":
                field = self._answer_field(name, [row.get(column) for row in sample])
            else:
                # The rest is the platform's bookkeeping, and some of it identifies people.
                field = {"workerid": "worker", "worktimeinseconds": "seconds"}.get(
                    plain(column), IGNORE
                )
            once = field in ("pair", "comment") and field in fields.values()
            fields[column] = IGNORE if once else field
        return fields

    @staticmethod
    def _answer_field(name: str, answers: list[object]) -> str:
        if name in ("feedback", "comment", "comments"):
            return "comment"
        said = [plain(str(answer)) for answer in answers if answer]
        sided = sum(answer in _SIDES for answer in said) > 0.8 * len(said)
        # Best-worst sheets also ask for the worse response, which would reverse every vote.
        return "choice" if (sided or field_of(name) == "choice") and "wors" not in name else IGNORE

    def rows(self, row: Row) -> Iterable[Row]:
        status = next(
            (value for name, value in row.items() if plain(name) == "assignmentstatus"), ""
        )
        if values.word(status) == "rejected":
            self.notes["rejected assignments were left out"] += 1
        else:
            yield row
