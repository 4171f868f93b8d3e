"""The annotator's screens as a researcher walks through them. Nothing is stored."""

from itertools import count

from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from annotation import mixing
from annotation.desk import Desk
from annotation.flow import Stage
from annotation.invitations import invitation_of
from annotation.models import Turn
from annotation.views import screens
from studies.access import StudyRequest, study_page
from studies.criteria import asked_of, ensure_criteria
from studies.models import Item, Role, Study
from studies.views import guide

Kind = Turn.Kind


def _walk(desk: Desk) -> dict[str, Stage | Turn]:
    numbers = count(1)

    def turn(item: Item, kind: Kind) -> Turn:
        return Turn(
            next(numbers), item=item, kind=kind, shown_first=item.is_pair or kind == Kind.ATTENTION
        )

    steps: dict[str, Stage | Turn] = (
        {"Consent": Stage.CONSENT} if desk.invitation.consent.strip() else {}
    )
    steps["Instructions"] = Stage.INSTRUCTIONS
    for number, item in enumerate(desk.with_purpose(Item.Purpose.PRACTICE), 1):
        steps[f"Practice {number}"] = turn(item, Kind.PRACTICE)
    if desk.invitation.qualifying and (checks := desk.with_purpose(Item.Purpose.CHECK)):
        steps["Qualification"] = turn(checks[0], Kind.QUALIFICATION)
    items = list(desk.study.items.filter(asked_of(desk.criteria)).order_by("digest")[:3])
    steps |= {f"Item {number}": turn(item, Kind.ORDINARY) for number, item in enumerate(items, 1)}
    if items and desk.extras[Kind.ATTENTION]:
        steps["Attention check"] = turn(items[0], Kind.ATTENTION)
    steps |= {"Finished": Stage.FINISHED, "No work": Stage.NO_WORK}
    steps |= {"Declined": Stage.DECLINED} if "Consent" in steps else {}
    return steps | ({"Screened out": Stage.SCREENED_OUT} if "Qualification" in steps else {})


@study_page(read=Role.EDITOR)
def preview(request: StudyRequest, study: Study) -> HttpResponse:
    if study.criteria.exists() or not study.items.exists():
        return _render_step(request, study)
    # Opening the study will add the default criteria, so the preview shows those.
    with transaction.atomic():
        ensure_criteria(study)
        response = _render_step(request, study, has_default_criteria=True)
        transaction.set_rollback(True)
    return response


def _count_steps(desk: Desk) -> int:
    quota = desk.invitation.quota
    items = desk.study.items.filter(asked_of(desk.criteria))
    items = items.exclude(drawn=None) if desk.invitation.sample_only else items
    item_count = items[:quota].count()
    return item_count + mixing.count_extras(desk, item_count, quota).total()


def _render_step(
    request: StudyRequest, study: Study, has_default_criteria: bool = False
) -> HttpResponse:
    desk = Desk(invitation_of(study))
    steps, guided = _walk(desk), guide.is_on(request)
    names = list(steps)
    name = request.GET.get("step", "Item 1" if guided else "")
    name = name if name in steps else names[0]
    screen = steps[name]
    if (
        isinstance(screen, Turn)
        and screen.kind == Kind.PRACTICE
        and request.POST
        and "next" not in request.POST
    ):
        screen.outcome = Turn.Outcome.ANSWERED
    elif request.method == "POST":
        query = request.GET.copy()
        query["step"] = (
            "Declined" if "decline" in request.POST else names[(names.index(name) + 1) % len(names)]
        )
        return redirect(f"{request.path}?{query.urlencode()}")
    back = reverse("annotators", args=[study.slug]) + "?guide" * guided
    context = {
        "preview": {"steps": names, "step": name, "back": back, "guided": guided},
        "has_default_criteria": has_default_criteria,
        "asks_identifier": desk.invitation.asks_identifier and name == names[0],
        "quota": desk.invitation.quota,
    }
    if isinstance(screen, Stage):
        return screens.stage_page(request, desk, screen, 200, **context)
    progress = {"number": name.partition("Item ")[2] or 1, "steps": _count_steps(desk)}
    return screens.turn_page(
        request, desk, screens.turn_context(desk, screen, request.POST) | context | progress
    )
