"""Builds the demo study through the same functions that a real one goes through."""

import json
import random
import tempfile
import tomllib
from importlib.resources import files
from itertools import combinations, cycle, islice
from pathlib import Path
from typing import Any

from django.db import transaction

from annotation import flow
from annotation.invitations import invite, set_invitation
from annotation.joining import join
from annotation.models import DEFAULT_QUOTA, Turn
from annotation.questions import with_choices
from annotation.turns import Answer, answer_turn
from annotation.visits import visiting
from jurybox.demo.raters import JUDGES, PERSON
from studies.criteria import PRESETS
from studies.importing.options import Source
from studies.importing.run import import_files
from studies.labels import NewLabel, record_labels
from studies.lifecycle import create_study
from studies.models import Rater, Side, Study, User

SLUG = "demo"
_TASKS = ("email", "story", "explainer")
_CRITERIA = {
    "overall": PRESETS["overall"],
    "preference": PRESETS["preference"],
    "clarity": {
        "question": "Which response is easier to follow?",
        "guideline": "Look at order, sentence length and plain wording. Ignore the tone.",
    },
}
_INSTRUCTIONS = (
    "Someone asked for a piece of writing and said what style they like. Read both attempts, "
    "then answer three questions. Call it a tie only when you really cannot choose."
)
_PEOPLE, _PER_ITEM, _SHARE_LABELLED = 7, 3, 0.85
Pair = dict[str, Any]


@transaction.atomic
def ensure_demo(owner: User) -> Study:
    if study := Study.objects.filter(slug=SLUG).first():
        return study
    rng = random.Random(7)
    study = create_study(SLUG, "Writing in a stated style", owner)
    study.instructions = _INSTRUCTIONS
    study.save()
    for name, wording in _CRITERIA.items():
        study.criteria.create(name=name, **wording)
    by_key = _pairs(rng)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pairs.jsonl")
        path.write_text("\n".join(json.dumps(_row(key, pair)) for key, pair in by_key.items()))
        import_files(study, [Source(path, path.name)])
    pairs = {pk: by_key[key] for pk, key in study.items.order_by("id").values_list("id", "key")}
    _annotate(study, pairs, rng)
    _judge(study, pairs, rng)
    return study


def _pairs(rng: random.Random) -> dict[str, Pair]:
    pairs = {}
    for task in _TASKS:
        prompts = tomllib.loads(files("jurybox.demo").joinpath(f"{task}.toml").read_text("utf-8"))
        for number, prompt in enumerate(prompts["prompts"], 1):
            for letter, two in zip("abcdef", combinations(prompt["responses"], 2), strict=True):
                pairs[f"{task}-{number:02}{letter}"] = {
                    **prompt,
                    "task": task,
                    "two": rng.sample(two, 2),
                }
    return pairs


def _row(key: str, pair: Pair) -> dict[str, str]:
    a, b = pair["two"]
    shared = {
        "pair": key,
        "task": pair["task"],
        "prompt": pair["text"],
        "preference": pair["preference"],
    }
    return shared | {"a": a["text"], "b": b["text"], "a_model": a["model"], "b_model": b["model"]}


def _shown(pair: Pair, side: int) -> tuple[Any, Any, str]:
    first, second = pair["two"][::-1] if side == Side.B else pair["two"]
    return first, second, pair["task"]


def _annotate(study: Study, pairs: dict[int, Pair], rng: random.Random) -> None:
    invitation = invite(study, _PER_ITEM, seed=7, quota=0)
    people = [join(invitation, simulated=True).pk for _ in range(_PEOPLE)]
    for person in islice(cycle(people), int(len(pairs) * _SHARE_LABELLED) * _PER_ITEM):
        with visiting(person) as visit:
            flow.begin(visit)
            turn = flow.advance(visit)
            assert isinstance(turn, Turn)
            turn.started -= rng.uniform(35, 110)
            shown = _shown(pairs[turn.item_id], turn.shown_first)
            choices = {one: PERSON.compare(*shown, one.name, rng)[0] for one in visit.desk.criteria}
            answer_turn(visit, turn, Answer(with_choices(choices)))
    for person in people:
        with visiting(person) as visit:
            flow.run_out(visit)
    set_invitation(study, quota=DEFAULT_QUOTA)


def _judge(study: Study, pairs: dict[int, Pair], rng: random.Random) -> None:
    criteria = list(study.criteria.all())
    for name, judge in JUDGES.items():
        rater = study.raters.create(kind=Rater.Kind.JUDGE, name=name, simulated=True)
        labels = []
        for item, pair in pairs.items():
            for criterion in criteria:
                for side in (Side.A, Side.B):
                    choice, why = judge.compare(*_shown(pair, side), criterion.name, rng)
                    stored = int(side.translate(choice))
                    labels.append(
                        NewLabel(item, criterion.pk, rater.pk, stored, side.value, comment=why)
                    )
        record_labels(study.pk, labels)
