"""Becoming an annotator."""

import time
import unicodedata
from collections.abc import Iterable

from django.db import connection, transaction
from django.utils.translation import gettext as _

from annotation import submissions
from annotation.models import Annotator, Device, Invitation, Submission, new_code
from annotation.platforms import Arrival
from studies import bulk
from studies.errors import Refusal
from studies.models import Rater, Study
from studies.raters import add_person

# For each study and not each address, since a whole lab may sit behind one.
JOINS_A_MINUTE = 1_000
MAX_IDENTIFIER_LENGTH = 100


class TooManyJoins(Refusal):
    def __init__(self) -> None:
        super().__init__(_("A great many people are joining just now. Try again in a minute."))


@transaction.atomic
def join(
    invitation: Invitation, arrival: Arrival | None = None, simulated: bool = False
) -> Annotator:
    """A new annotator, or the one who came with the worker id in `arrival` before."""
    if arrival is None:
        return _create_annotator(invitation, simulated=simulated)
    _lock_invitation(invitation)
    if annotator := _find_annotator(
        invitation, "identifier = '' AND identity = %s", arrival.identity
    ):
        return submissions.record_submission(annotator, arrival)
    annotator = _create_annotator(
        invitation, arrival.identity, submission=arrival.submission, simulated=simulated
    )
    submissions.record_first_submission(annotator, arrival)
    return annotator


@transaction.atomic
def join_with_identifier(invitation: Invitation, typed: str) -> Annotator:
    """A new annotator, or the one who typed an equivalent identifier on the open link before."""
    identity, identifier = clean_text(typed), normalize_identifier(typed)
    if not any(character.isalnum() for character in identifier):
        raise Refusal(_("Please enter your name or email address."))
    if max(len(identity), len(identifier)) > MAX_IDENTIFIER_LENGTH:
        raise Refusal(_("Please use at most %d characters.") % MAX_IDENTIFIER_LENGTH)
    _lock_invitation(invitation)
    existing = _find_annotator(invitation, "NOT (identifier = '') AND identifier = %s", identifier)
    return existing or _create_annotator(invitation, identity, identifier)


def normalize_identifier(typed: str) -> str:
    """Equal for texts that differ only in case, spacing, Unicode form or invisible characters."""
    return clean_text(unicodedata.normalize("NFKC", typed).casefold())


def clean_text(typed: str) -> str:
    visible = (character for character in typed if character.isprintable() or character.isspace())
    return " ".join("".join(visible).split())


def _lock_invitation(invitation: Invitation) -> None:
    """Serialises lookup and creation, so that two requests with one id make one annotator."""
    # A SQLite transaction holds the database's write lock already.
    if connection.features.has_select_for_update:
        Invitation.objects.select_for_update(no_key=True).get(pk=invitation.pk)


def _find_annotator(invitation: Invitation, condition: str, value: str) -> Annotator | None:
    """`condition` is SQL on the annotator's and rater's columns, with a placeholder for `value`."""
    rows = bulk.run_often(
        f"""SELECT rater_id FROM annotation_annotator
        JOIN studies_rater rater ON rater.id = rater_id
        WHERE invitation_id = %s AND {condition} LIMIT 1""",
        [invitation.pk, value],
    )
    return invitation.annotators.get(pk=rows[0][0]) if rows else None


def _create_annotator(
    invitation: Invitation,
    identity: str = "",
    identifier: str = "",
    submission: str = "",
    simulated: bool = False,
) -> Annotator:
    ((recent_count,),) = bulk.run_often(
        """SELECT count(*) FROM annotation_annotator
        WHERE invitation_id = %s AND joined > %s AND personal_code = ''""",
        [invitation.pk, time.time() - 60],
    )
    if recent_count >= JOINS_A_MINUTE:
        raise TooManyJoins
    rater = add_person(invitation.study, identity, simulated)
    return invitation.annotators.create(rater=rater, identifier=identifier, submission=submission)


def forget_identity(rater_id: int) -> None:
    """Delete everything that links a rater to a person, except the rater's name."""
    Rater.objects.filter(pk=rater_id).update(identity="")
    Annotator.objects.filter(pk=rater_id).update(identifier="", submission="")
    Submission.objects.filter(annotator=rater_id).delete()
    Device.objects.filter(annotator=rater_id).delete()


def find_rater_ids(study: Study, identity: str) -> set[int]:
    """The raters with this worker id, or with an equivalent typed identifier."""
    identifier = normalize_identifier(identity)
    rows = study.raters.exclude(identity="").values_list("id", "identity")
    return {pk for pk, stored in rows if normalize_identifier(stored) == identifier}


@transaction.atomic
def personal_links(
    invitation: Invitation, names: Iterable[str], quota: int | None = None
) -> list[Annotator]:
    """An annotator for each name, who goes by it in exports. Asking again gives the same link."""
    people = []
    for name in names:
        if not 0 < len(name) <= 200 or not name.isprintable():
            raise Refusal("A name has up to 200 characters.")
        rater, created = invitation.study.raters.get_or_create(kind=Rater.Kind.HUMAN, name=name)
        if created:
            invitation.annotators.create(rater=rater, personal_code=new_code(), quota=quota)
        person = invitation.annotators.filter(rater=rater).exclude(personal_code="").first()
        if person is None:
            raise Refusal(f"Other labels already go by the name {name!r}. Choose another.")
        people.append(person)
    return people
