"""What a study that has prompts but no items shows in their place."""

from dataclasses import dataclass

from django import template
from django.db.models.functions import Left

from judging.judges import latest_judges
from judging.models import Call, Judge
from judging.planning import Scope
from studies.models import Study

register = template.Library()
_SHOWN_PROMPT_COUNT = 10


@dataclass(frozen=True)
class PromptSummary:
    count: int
    # The task's name and the start of the text, for the first few prompts.
    openings: list[tuple[str, str]]
    # Each writer, with the number of responses that it has written.
    writers: list[tuple[Judge, int]]


@register.simple_tag
def get_prompt_summary(study: Study) -> PromptSummary:
    """Return the context `prompts` of the template "judging/_prompts.html"."""
    prompts = Scope().prompts(study)
    openings = prompts.order_by("id").values_list("task__name", Left("text", 200))
    return PromptSummary(
        prompts.count(),
        list(openings[:_SHOWN_PROMPT_COUNT]),
        [
            (writer, writer.calls.filter(state=Call.State.ANSWERED).count())
            for writer in latest_judges(study, writers=True)
        ],
    )
