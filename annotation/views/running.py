"""Opening a study, and watching it run."""

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from annotation import invitations, platforms, progress
from annotation.desk import Desk
from annotation.members import get_member_annotator
from annotation.planning import plan
from studies.access import StudyRequest, study_page
from studies.errors import Refusal
from studies.models import Study
from studies.views.errors import explain
from studies.views.forms import press


@study_page()
def annotators(request: StudyRequest, study: Study) -> HttpResponse:
    if done := press(
        request,
        {"open": lambda _: invitations.invite(study), "pause": lambda _: invitations.pause(study)},
    ):
        return done
    invitation = invitations.invitation_of(study)
    launched = invitation.is_open or (
        not invitation._state.adding and invitation.annotators.exists()
    )
    context = {
        "study": study,
        "invitation": invitation,
        "link": platforms.entry_url(invitation),
        "plan": plan(Desk(invitation)),
        "progress": progress.progress(invitation) if launched else None,
        "passed_over": progress.passed_over(study)[:50],
    }
    return render(request, "annotation/annotators.html", context)


@study_page()
@require_POST
def label_myself(request: StudyRequest, study: Study) -> HttpResponse:
    invitation = invitations.invitation_of(study)
    try:
        invitation = invitation if invitation.is_open else invitations.invite(study)
        return redirect(get_member_annotator(invitation, request.user.username, quota=0).url)
    except Refusal as refusal:
        return explain(request, 400, "You cannot label yet", refusal)
