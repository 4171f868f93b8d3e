"""Ready-made criteria, and which criteria an item is asked."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from django.db.models import Max, Q

from studies.errors import Refusal
from studies.models import Criterion, Item, Study

MAX_CATEGORIES = 21

PRESETS: dict[str, dict[str, Any]] = {
    "overall": {
        "question": "Which response is better overall?",
        "guideline": "Pick the one that the person who asked would rather receive. "
        "Length alone is no merit.",
    },
    "preference": {
        "question": "Which response better fits the stated preference?",
        "guideline": "Judge only how well each follows the preference, not which you like more.",
    },
    "correctness": {
        "question": "Which response is more accurate?",
        "guideline": "Look for false statements, faulty reasoning and missing facts that the "
        "prompt asks for. Ignore style.",
    },
    "style": {
        "question": "Which response is better written?",
        "guideline": "Look at clarity, flow and word choice. Ignore whether the facts are right.",
    },
    "correct": {
        "kind": Criterion.Kind.GRADE,
        "categories": ["correct", "incorrect"],
        "question": "Is the response correct?",
        "guideline": "Where reference answers are given, it is correct if it means the same as "
        "any one of them. The wording may differ.",
    },
    "quality": {
        "kind": Criterion.Kind.SCORE,
        "categories": ["1", "2", "3", "4", "5"],
        "question": "How good is the response?",
        "guideline": "1 is unusable, 3 does the job with clear flaws, and 5 is hard to improve.",
    },
}


def default_wording(name: str, compares: bool) -> dict[str, str]:
    """A question for a criterion that is known only by its name."""
    preset = PRESETS.get(name.casefold())
    if preset and compares == ("kind" not in preset):
        return {"question": preset["question"], "guideline": preset["guideline"]}
    words = name.replace("_", " ")
    if compares:
        return {"question": f"Which response is better on {words}?"}
    return {"question": f"How does the response do on {words}?"}


def write_offered(criterion: Criterion) -> str:
    """Its choices as one cell, so that a file of labels says what could have been answered."""
    names = (criterion.choice_names[code] for code in criterion.offered)
    return "|".join(name.replace("%", "%25").replace("|", "%7C") for name in names)


def read_offered(written: str) -> list[str]:
    return [unquote(name).strip() for name in written.split("|") if name.strip()]


def next_position(study: Study) -> int:
    return (study.criteria.aggregate(last=Max("position"))["last"] or 0) + 1


def ensure_criteria(study: Study) -> None:
    """Before people or judges are asked: a study that has no criteria gets the obvious one."""
    if not study.items.exists():
        raise Refusal("This study has no pairs yet. Import some first.")
    if not study.criteria.exists():
        for name, single in (("overall", False), ("correct", True)):
            if study.items.filter(b__isnull=single).exists():
                study.criteria.get_or_create(name=name, defaults=PRESETS[name])


def active_criteria(study_id: int) -> list[Criterion]:
    return list(
        Criterion.objects.filter(study_id=study_id, retired=False).prefetch_related("tasks")
    )


def asked_of(criteria: Iterable[Criterion]) -> Q:
    """A filter for the items that are asked at least one of these criteria."""
    asked = Q(pk=0)
    for criterion in criteria:
        tasks = [task.pk for task in criterion.tasks.all()]
        asked |= Q(b__isnull=not criterion.compares) & (Q(task__in=tasks) if tasks else Q())
    return asked & Q(purpose=Item.Purpose.STUDY)


def applies(criterion: Criterion, task_id: int, is_pair: bool) -> bool:
    tasks = [task.pk for task in criterion.tasks.all()]
    return criterion.compares == is_pair and (not tasks or task_id in tasks)
