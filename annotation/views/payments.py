"""Matching Prolific's submissions, and the lists of whom to pay."""

from functools import partial
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponseBase
from django.shortcuts import redirect, render

from annotation import exclusion, payments, submission_statuses
from annotation.payments import Action, Decision, Entry
from annotation.schemas import Bonus, PayList
from studies import audit
from studies.access import StudyRequest, study_page
from studies.errors import Refusal
from studies.exporting.run import Export
from studies.middleware import takes_files
from studies.models import Role, Study
from studies.plurals import format_count
from studies.queries import page_query
from studies.views.downloads import attachment
from studies.views.errors import refusals_on
from studies.views.forms import picked, posted, press


class SubmissionsForm(forms.Form):
    file = forms.FileField(
        label="Prolific’s export of submissions",
        help_text="One file for each Prolific study. Only ids and statuses are read.",
    )


def download_pay_list(study: Study, kind: str, options: dict[str, Any]) -> HttpResponseBase:
    """`kind` is "approvals" or "bonuses"."""
    build_list = payments.bonus_list if kind == "bonuses" else payments.approval_list
    content = "".join(build_list(study, **options)).encode()
    name = "-".join(filter(None, (study.slug, options.get("platform_study"), f"{kind}.csv")))
    audit.record(study, "exported identities", name)
    return attachment(Export(name, "text/csv", iter([content])))


def _hold_out(study: Study, _: str) -> str:
    raters = [worker.rater for worker in payments.to_hold_out(study)]
    released = exclusion.exclude(raters)
    annotator_count = format_count(len(raters), "annotator")
    return f"Held out {annotator_count}, and reopened {format_count(released, 'seat')}."


def _decide(study: Study, decision: str, submission_id: str) -> str:
    submission = picked(study.submissions, submission_id)
    payments.set_decision(submission, decision)
    # The message is stored in a cookie or the session, so it leaves out the participant's id.
    if decision == Decision.PAY:
        return "That submission is now in the pay lists."
    return "That submission stays out of the pay lists." if decision else "The decision is undone."


def _summarize_group(platform_study: str, entries: list[Entry]) -> dict[str, Any]:
    by_action = {
        action.value: [entry for entry in entries if entry.action == action] for action in Action
    }
    # Approving by participant id could also approve that participant's other submission.
    listed = {entry.submission.participant for entry in by_action[Action.APPROVE]}
    return by_action | {
        "platform_study": platform_study,
        "entries": entries,
        "settled": [entry for entry in entries if entry.action != Action.DECIDE],
        "is_payable": any(entry.is_payable for entry in entries),
        "has_ambiguous_participant": any(
            entry.submission.participant in listed
            and entry.action in (Action.DECIDE, Action.UNPAID)
            and entry.submission.status not in submission_statuses.UNPAID
            for entry in entries
        ),
    }


@takes_files
@study_page(read=Role.OWNER)
def payments_page(request: StudyRequest, study: Study) -> HttpResponseBase:
    if "list" in request.GET:
        is_bonus = request.GET["list"] == "bonuses"
        options = page_query(Bonus if is_bonus else PayList, request)
        try:
            return download_pay_list(study, "bonuses" if is_bonus else "approvals", options)
        except Refusal as refusal:
            messages.error(request, str(refusal))
            return redirect(request.path)

    buttons = {
        "hold_out": partial(_hold_out, study),
        "pay": partial(_decide, study, Decision.PAY),
        "do_not_pay": partial(_decide, study, Decision.DO_NOT_PAY),
        "undecide": partial(_decide, study, ""),
    }
    if response := press(request, buttons):
        return response
    form = SubmissionsForm(posted(request, "upload"), request.FILES or None)
    if form.is_valid():
        with refusals_on(form):
            file = form.cleaned_data["file"]
            if absent := submission_statuses.read_submissions(study, file, file.name):
                names = ", ".join(absent[:50])
                messages.warning(request, f"Submitted on Prolific, but never came here: {names}")
            else:
                messages.success(request, "The statuses are updated.")
            return redirect(request.path)
    entries = payments.list_entries(study)
    groups = payments.group_by_platform_study(entries)
    payable = (entry.submission.annotator for entry in entries if entry.is_payable)
    context = {
        "study": study,
        "form": form,
        "groups": [_summarize_group(*group) for group in groups.items()],
        "no_study_id": payments.NO_STUDY_ID,
        "unpaid": payments.to_hold_out(study),
        "held_but_paid": list(
            dict.fromkeys(worker for worker in payable if worker and worker.rater.excluded)
        ),
    }
    return render(request, "annotation/payments.html", context)
