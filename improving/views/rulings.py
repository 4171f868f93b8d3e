"""The adjudication queue, one item at a time, and the rulings made so far."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render

from improving import rulings, schemas
from studies.access import StudyRequest, study_page
from studies.errors import Refusal
from studies.models import Study
from studies.schemas import checked

_RULINGS_PER_PAGE = 20


@study_page()
def adjudicate(request: StudyRequest, study: Study) -> HttpResponse:
    """Show the item that `pair` and `criterion` name, or else the queue's entry number `page`."""
    context: dict[str, Any] = {"study": study}
    if request.method == "POST":
        try:
            _apply_form(request, study)
        except Refusal as refusal:
            context |= {"refusal": refusal, "reason": request.POST.get("reason")}
        else:
            query = request.GET.copy()
            for name in ("pair", "criterion"):
                query.pop(name, None)
            return redirect(f"{request.path}?{query.urlencode()}" if query else request.path)
    # A refused form keeps its item, which may have left the queue since the page was loaded.
    source = request.POST or request.GET
    try:
        if source.get("pair"):
            subject = checked(schemas.RulingSubject(), _pick(source, "pair", "criterion"))
            context |= _describe_subject(study, subject["pair"], subject["criterion"])
    except Refusal as refusal:
        context["refusal"] = refusal
    if "item" not in context:
        context.pop("reason", None)
        context["page"] = Paginator(rulings.queue(study), 1).get_page(request.GET.get("page"))
        for disputed in context["page"]:
            context |= _describe_subject(study, disputed.pair, disputed.criterion)
            context["disputed"] = disputed
    for name, rows in (
        ("rulings", rulings.rulings(study)),
        ("history", rulings.list_former_rulings(study)),
    ):
        page_number = request.GET.get(f"{name}_page")
        context[name] = Paginator(rows, _RULINGS_PER_PAGE).get_page(page_number)
    return render(request, "improving/adjudicate.html", context)


def _pick(data: Any, *names: str) -> dict[str, str]:
    return {name: data.get(name, "") for name in names}


def _apply_form(request: StudyRequest, study: Study) -> None:
    """Only the rulings that the page showed, whose ids the form sends, may be replaced."""
    expert, shown = request.user.username, request.POST.getlist("shown_ruling")
    shown_ids = {int(value) for value in shown if value.isdecimal() and len(value) < 19}
    if "withdraw" in request.POST:
        values = checked(schemas.RulingSubject(), _pick(request.POST, "pair", "criterion"))
        ended = rulings.withdraw_ruling(study, expert, **values, replaceable_ids=shown_ids)
        message = f"{values['pair']} has no ruling now."
    else:
        sent = _pick(request.POST, "pair", "criterion", "choice", "reason")
        values = checked(schemas.RulingValues(), sent)
        del values["replace"]
        result = rulings.rule(study, expert, **values, replaceable_ids=shown_ids)
        message, ended = f"Ruled {result.ruling.choice_name} on {values['pair']}.", result.replaced
    details = [f"The {former.rater_name} ({former.choice}) is in the history." for former in ended]
    messages.success(request, " ".join([message, *details]))


def _describe_subject(study: Study, pair: str, criterion_name: str) -> dict[str, Any]:
    item, criterion = rulings.find_subject(study, pair, criterion_name)
    labels = item.labels.filter(criterion=criterion).counting(study)
    return {
        "item": item,
        "criterion": criterion,
        "choices": [criterion.choice_names[code] for code in criterion.offered],
        "labels": labels.select_related("rater", "criterion", "comment").order_by("rater", "id"),
        "current_rulings": rulings.rulings(study).filter(item=item, criterion=criterion),
        "item_history": rulings.list_former_rulings(study).filter(item=item, criterion=criterion),
    }
