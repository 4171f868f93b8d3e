"""From the rows of calls to what they ask."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import orjson

from judging.models import Judge
from judging.prompts import Brief, Case
from studies import bulk
from studies.models import Item, Prompt, Response, Side


class Subject(NamedTuple):
    """The columns of a call that say what it is about."""

    item_id: int | None
    response_id: int | None
    prompt_id: int | None
    criterion_id: int | None
    also: str  # as JSON
    shown_first: int
    repeat: int


def load_cases(judge: Judge, subjects: Sequence[Subject]) -> list[Case]:
    def ids(column: int) -> set[int]:
        return {subject[column] for subject in subjects} - {None}  # type: ignore[return-value]

    listed = Item.objects.filter(bulk.among("id", ids(0))).values_list("id", "a", "b")
    items = {row[0]: [pk for pk in row[1:] if pk] for row in bulk.fetch(listed)}
    shown = ids(1).union(*items.values())
    responses = {
        one.pk: one for one in Response.objects.filter(bulk.among("id", shown)).defer("metadata")
    }
    wanted = ids(2) | {response.prompt_id for response in responses.values()}
    prompts = {one.pk: one for one in Prompt.objects.filter(bulk.among("id", wanted))}
    criteria = {one.pk: one for one in judge.study.criteria.all()}
    named = {one.name: one for one in criteria.values()}

    @cache
    def brief(criterion_id: int, also: str) -> Brief:
        asked = [criteria.get(criterion_id), *map(named.get, orjson.loads(also))]
        return Brief(judge, list(filter(None, asked)))

    cases = []
    for subject in subjects:
        own = [
            responses[pk]
            for pk in items.get(subject.item_id) or filter(None, [subject.response_id])
        ]
        prompt = prompts[subject.prompt_id or own[0].prompt_id]
        in_order = own[::-1] if subject.shown_first == Side.B else own
        cases.append(Case(brief(subject.criterion_id or 0, subject.also), prompt, in_order))
    return cases
