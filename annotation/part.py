"""This app's share of a study. See `studies.parts`."""

from typing import Any

from annotation import seats, submissions
from annotation.invitations import set_invitation
from annotation.models import (
    Annotator,
    Consent,
    ConsentText,
    Device,
    Invitation,
    Seat,
    Submission,
    Turn,
    new_code,
    new_revision,
)
from annotation.platforms import check_settings
from annotation.schemas import SECRET_KEYS, InvitationValues
from studies.models import Study
from studies.parts import Section, Table

TABLES = [
    Table(Invitation, withheld={"code": new_code, "revision": new_revision}),
    Table(ConsentText),
    Table(
        Annotator,
        "rater__study",
        withheld={
            "personal_code": str,
            "cursor": int,
            "current": int,
            "previous": int,
            "last_browser": int,
        },
    ),
    Table(Consent, "text__study"),
    Table(Submission),
    # The hashes are keyed with this installation's secret, and describe people's computers.
    Table(Device, "annotator__rater__study", archived=False),
    Table(Seat),
    Table(Turn, "annotator__rater__study", withheld={"form": str, "browser": int}),
]


def _stored(study: Study) -> Invitation | None:
    return Invitation.objects.filter(study=study).first()


def after_restore(study: Study) -> None:
    """Nobody's cookie works here, so nobody is coming back for a seat."""
    seats.release(study.seats.filter(state=Seat.State.HELD))
    submissions.create_missing_submissions(study)
    if invitation := _stored(study):
        check_settings(invitation)


def _apply(study: Study, values: dict[str, Any]) -> None:
    set_invitation(study, **values)


SETUP = Section(
    "annotation",
    InvitationValues,
    _stored,
    _apply,
    secret_keys=SECRET_KEYS,
)
