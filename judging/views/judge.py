"""One version of a judge, with its runs and replies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from judging import retries, schemas
from judging.call_items import ItemLink, find_call_items
from judging.calls import storable
from judging.invalid_causes import count_invalid_causes, parse_cause
from judging.judges import remove_judge
from judging.models import Call, Judge, Score
from judging.protocols import stored_reply
from judging.replies import REPLY_FORMATS
from judging.results import read_again
from judging.views.funding import FundingForm
from judging.views.running import build_run_card, get_run_actions
from studies.access import StudyRequest, study_page
from studies.models import Label, Study
from studies.schemas import checked
from studies.views.errors import refusals_on
from studies.views.forms import posted, press

_PAGE_SIZE = 20


class RetryForm(FundingForm):
    max_tokens = forms.IntegerField(label="Token limit", required=False, min_value=1)
    field_order = ["max_tokens"]

    def __init__(self, judge: Judge, data: Any, suggested_limit: int | None) -> None:
        super().__init__(data, initial={"max_tokens": suggested_limit})
        current = "It has none now." if judge.max_tokens is None else f"Now {judge.max_tokens:,}."
        self.fields["max_tokens"].help_text = f"{current} Later runs use the new one too."
        if budget := retries.get_default_budget(judge):
            self.fields["budget"].help_text = (
                f"If empty, it spends what is left of the ${budget.limit:g} budget: "
                f"${max(budget.limit - budget.committed, 0):,.4f}."
            )


@dataclass(frozen=True)
class ReplyRow:
    call: Call
    outcome: str
    text: str
    items: list[ItemLink]


@study_page()
def judge_page(request: StudyRequest, study: Study, pk: int) -> HttpResponse:
    judge = get_object_or_404(study.judges, pk=pk)

    def reread_replies(_: str) -> str:
        before, now = read_again(judge, request.POST.get("reply_format", ""))
        return f"Replies with no clear verdict: {before:,} before, {now:,} now."

    def delete_judge(_: str) -> str:
        remove_judge(judge)
        return f"Deleted {judge.title}."

    actions = get_run_actions(request, study) | {"reread": reread_replies, "delete": delete_judge}
    if response := press(request, actions):
        return response if study.judges.filter(pk=pk).exists() else redirect("judges", study.slug)
    retriable = retries.get_retriable_calls(judge)
    invalid_counts = count_invalid_causes(retriable)
    suggested_limit = retries.suggest_token_limit(judge, retriable) if invalid_counts else None
    retry_form = RetryForm(judge, posted(request, "retry"), suggested_limit)
    if retry_form.is_valid():
        with refusals_on(retry_form):
            values = checked(schemas.RetryValues(), retry_form.cleaned_data)
            retries.retry_invalid_calls(judge, **values)
            messages.success(request, "The calls with invalid replies are being asked again.")
            return redirect("judge", study.slug, pk)
    calls = judge.calls.filter(state__in=[Call.State.ANSWERED, Call.State.FAILED]).order_by("-id")
    if "unclear" in request.GET:
        calls = calls.exclude(state=Call.State.ANSWERED, invalid=False)
    paginator = Paginator(calls.select_related("criterion", "prompt"), _PAGE_SIZE)
    page = paginator.get_page(request.GET.get("page"))
    context = {
        "study": study,
        "judge": judge,
        "card": build_run_card(judge),
        "versions": study.judges.filter(name=judge.name),
        "page": page,
        "replies": _build_reply_rows(judge, list(page)),
        "formats": REPLY_FORMATS,
        "invalid_counts": invalid_counts,
        "invalid_total": sum(count.calls for count in invalid_counts),
        "retry_form": retry_form,
    }
    return render(request, "judging/judge.html", context)


def _build_reply_rows(judge: Judge, calls: Sequence[Call]) -> list[ReplyRow]:
    verdicts, items = _load_verdicts(judge, calls), find_call_items(calls)
    rows = []
    for call in calls:
        if call.error:
            outcome = "failed"
        elif call.invalid:
            outcome = f"invalid: {parse_cause(call.invalid_cause).label}"
        else:
            subject_id = call.item_id or call.response_id
            key = (subject_id, call.criterion_id, call.shown_first, call.repeat)
            outcome = verdicts.get(key, "read" if judge.rater_id else "written")
        text = call.error or storable(stored_reply(call.reply).text)
        rows.append(ReplyRow(call, outcome, text, items[call.pk]))
    return rows


def _load_verdicts(judge: Judge, calls: Sequence[Call]) -> dict[tuple, str]:
    """Return them by the id of the item or response, the criterion's id, side and repeat."""
    if judge.mode == Judge.Mode.SCORE:
        scores = Score.objects.filter(
            judge=judge, response__in=[call.response_id for call in calls]
        )
        return {
            (score.response_id, score.criterion_id, 0, score.repeat): f"score {score.value:g}"
            for score in scores.exclude(value=None)
        }
    labels = Label.objects.filter(
        item__in=[call.item_id for call in calls], rater=judge.rater_id or 0
    )
    return {
        (label.item_id, label.criterion_id, label.shown_first, label.repeat): label.choice_name
        for label in labels.select_related("criterion")
    }
