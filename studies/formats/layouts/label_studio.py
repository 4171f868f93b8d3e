"""Label Studio's JSON export."""

from collections.abc import Iterable
from typing import Any

from studies.formats import values
from studies.formats.layouts.base import Layout, get, meaning, users_fields
from studies.formats.rows import Row


class LabelStudio(Layout):
    title = "a Label Studio export"
    # "Left" is the first name in the project's labelling config, which the export leaves out.
    must_choose = ("a", "b")

    @classmethod
    def recognises(cls, row: Row) -> bool:
        return isinstance(row.get("data"), dict) and "annotations" in row

    def rows(self, row: Row) -> Iterable[Row]:
        item = {"pair": get(row, "id"), **users_fields(get(row, "data", dict), "data")}
        yield item
        for annotation in get(row, "annotations", list):
            results = get(annotation, "result", list)
            if annotation.get("was_cancelled") or not results:
                self.notes["skipped or empty annotations were left out"] += 1
                continue
            person = annotation.get("completed_by")
            # With users expanded this is an object, whose e-mail address is not ours to keep.
            person = values.name(person.get("id") if isinstance(person, dict) else person)
            for result in results:
                if (choice := self._choice(result)) is not None:
                    yield item | {
                        "criterion": get(result, "from_name"),
                        "rater": person and f"user-{person}",
                        "rater_kind": "human",
                        "choice": choice,
                        "shown_first": "a",
                        "seconds": annotation.get("lead_time"),
                    }

    def _choice(self, result: Any) -> Any:
        kind, value = values.name(get(result, "type")), get(result, "value", dict)
        if kind == "pairwise":
            self.ties = False if self.ties is None else self.ties
            return meaning(value, "selected", {"left": "a", "right": "b"})
        if kind == "rating":
            return get(value, "rating")
        if kind == "choices" and len(get(value, "choices", list)) == 1:
            self.ties = True
            return value["choices"][0]
        self.notes[f"results of type {kind!r} hold no single choice, and were left out"] += 1
        return None
