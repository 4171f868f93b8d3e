"""Argilla's records, nested or flattened."""

from collections.abc import Iterable, Sequence
from typing import Any

from studies.formats import values
from studies.formats.layouts.base import Layout, get, users_fields
from studies.formats.rows import BadInput, Row

_QUESTION = "responses."
_OWN = {"id", "status", "_server_id", "inserted_at", "updated_at"}
_LONGEST_CHOICE = 30


class Argilla(Layout):
    title = "Argilla records"

    @classmethod
    def recognises(cls, row: Row) -> bool:
        nested = isinstance(row.get("fields"), dict) and "responses" in row
        return nested or any(name.endswith(".responses.users") for name in row)

    def suggest(self, sample: Sequence[Row]) -> dict[str, str]:
        """A question is a criterion, unless its answers are free text."""
        fields = {}
        for name in {name for row in sample for name in row if name.startswith(_QUESTION)}:
            answers = [row[name] for row in sample if name in row]
            if any(isinstance(answer, list | dict) for answer in answers):
                fields[name] = "ignore"
            else:
                free = any(len(str(answer)) > _LONGEST_CHOICE for answer in answers)
                fields[name] = (
                    "comment"
                    if free and "comment" not in fields.values()
                    else "ignore"
                    if free
                    else "choice"
                )
        return fields

    def field_for(self, column: str) -> str | None:
        return "choice" if column.startswith(_QUESTION) else None

    def rows(self, row: Row) -> Iterable[Row]:
        if "fields" in row:
            fields, answers = get(row, "fields", dict), self._nested(row)
            extra = {"metadata": row.get("metadata") or {}}
        else:
            skipped = (".responses", ".suggestion")
            fields = {
                k: v for k, v in row.items() if k not in _OWN and not any(s in k for s in skipped)
            }
            answers, extra = self._flattened(row), {}
        item = {"pair": get(row, "id"), **users_fields(fields, "fields"), **extra}
        by_user: dict[str, Row] = {}
        for question, user, value in answers:
            by_user.setdefault(values.name(user), {})[_QUESTION + question] = value
        yield item
        for user, given in by_user.items():
            yield item | {"rater": user, "rater_kind": "human"} | given

    def _nested(self, row: Row) -> Iterable[tuple[str, Any, Any]]:
        responses = get(row, "responses", dict) if row.get("responses") else {}
        for question in responses:
            for response in get(responses, question, list):
                user, value = get(response, "user_id"), get(response, "value")
                if response.get("status") is None:
                    self.notes["responses have no status in this form, so drafts count too"] += 1
                elif not self._is_submitted(response["status"]):
                    continue
                yield question, user, value

    def _is_submitted(self, status: Any) -> bool:
        if values.word(status) == "submitted":
            return True
        self.notes["drafts or discarded responses were left out"] += 1
        return False

    def _flattened(self, row: Row) -> Iterable[tuple[str, Any, Any]]:
        for column in (name for name in row if name.endswith(".responses") and row[name]):
            given, users, states = (
                get(row, column + end, list) for end in ("", ".users", ".status")
            )
            if not len(given) == len(users) == len(states):
                raise BadInput("its values, users and statuses differ in number", column=column)
            for value, user, state in zip(given, users, states, strict=True):
                if self._is_submitted(state):
                    yield column.removesuffix(".responses"), user, value
