"""The annotator's page. One address serves every screen from the consent to the ending."""

from typing import Any
from urllib.parse import parse_qsl

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from annotation import flow, mixing, turns
from annotation.flow import Stage
from annotation.models import Turn
from annotation.views import entry
from annotation.views.item_form import IncompleteFormError, Notice, submit_item_form
from annotation.views.screens import stage_page, turn_context, turn_page
from annotation.visits import Visit, visiting
from studies.models import Study


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def annotate(request: HttpRequest, code: str, annotator_id: int | None = None) -> HttpResponse:
    return entry.admit(request, code, annotator_id, _serve)


def _serve(request: HttpRequest, who: entry.Visitor) -> HttpResponse:
    """Pages are drawn after the transaction, so that nobody waits for another's Markdown."""
    more: dict[str, Any] = {}
    screen: Turn | Stage
    with visiting(*who) as visit:
        try:
            if request.method == "POST":
                more["notice"] = _act(visit, request.POST.dict())
                # The script shows the answer to its POST. A browser on its own is sent on, so
                # that reloading never asks to send the form again, unless that loses a notice.
                if "X-Requested-With" not in request.headers and not more["notice"]:
                    return redirect(request.path)
            last = turns.revisable(visit) if "undo" in request.GET and not request.POST else None
            screen = last[0] if last else flow.advance(visit)
            own = isinstance(screen, Turn) and screen.browser == visit.browser
            form = dict(parse_qsl(screen.form)) if own and isinstance(screen, Turn) else {}
        except IncompleteFormError as error:
            screen, form, more = error.turn, request.POST.dict(), {"error": str(error)}
    if screen == Stage.EMPTY:
        visit, screen = _look_again(visit, who)
    annotator = visit.annotator
    more |= {
        "answered": annotator.answered,
        "may_undo": annotator.last_browser == visit.browser,
        "may_reconsider": annotator.personal_code or not visit.desk.invitation.on_platform,
        "quota": visit.quota,
    }
    more |= entry.get_page_context(request, visit)
    if annotator.on_sample:
        more["on_sample"] = True
    if screen == Stage.PAUSED:
        more["earned_ending"] = flow.get_earned_ending(visit)
    if isinstance(screen, Stage):
        return stage_page(request, visit.desk, screen, **more)
    revising = screen.outcome != Turn.Outcome.OPEN and screen.pk == annotator.previous
    more |= {
        "number": annotator.step + (not revising),
        "steps": None if revising else mixing.count_steps(visit),
        "is_skipped": screen.outcome in (Turn.Outcome.SKIPPED, Turn.Outcome.FLAGGED),
        "is_asked_again": screen.outcome == Turn.Outcome.OPEN and bool(screen.form),
        "revising": revising,
    }
    context = turn_context(visit.desk, screen, form) | more
    return turn_page(request, visit.desk, context, 400 if "error" in more else 200)


def _look_again(visit: Visit, who: entry.Visitor) -> tuple[Visit, Turn | Stage]:
    """Seats are out of reach while they are being dealt again, and that locks the study's row."""
    with transaction.atomic():
        Study.objects.select_for_update(no_key=True).get(pk=visit.desk.study.pk)
    with visiting(*who) as visit:
        screen = flow.advance(visit)
        return visit, flow.run_out(visit) if screen == Stage.EMPTY else screen


def _act(visit: Visit, form: dict[str, Any]) -> Notice | None:
    """Returns anything that the annotator should be told."""
    if "turn" in form:
        return submit_item_form(visit, form)
    if "agree" in form:
        flow.agree(visit, form["agree"])
    elif "decline" in form:
        flow.decline(visit)
    elif "reconsider" in form:
        flow.reconsider(visit)
    elif "finish" in form:
        if not visit.desk.is_open:
            flow.run_out(visit)
    else:
        flow.begin(visit)
    return None
