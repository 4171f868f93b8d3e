"""Recording the submissions that crowd workers arrive with. A worker completes at most one."""

from annotation.models import Annotator, Submission
from annotation.platforms import Arrival
from annotation.submission_statuses import UNPAID
from studies.models import Study

Kind = Submission.Kind
# A worker with one of these endings gets no more work, whatever submission they arrive with.
_FINAL_ENDINGS = (Annotator.Ending.FINISHED, Annotator.Ending.SCREENED_OUT)


def record_submission(annotator: Annotator, arrival: Arrival) -> Annotator:
    """Store `arrival` unless it is stored already, and return the up-to-date annotator.

    A new submission continues unfinished work. Call this inside a transaction."""
    annotator = Annotator.objects.select_for_update(no_key=True).get(pk=annotator.pk)
    _claim_absent_submission(annotator, arrival)
    submission = _find_submission(annotator, arrival) or Submission(
        study_id=annotator.invitation_id, annotator=annotator, **_get_start(annotator)
    )
    submission.external_id = submission.external_id or arrival.submission
    submission.platform_study = submission.platform_study or arrival.platform_study
    submission.save()
    if submission == _get_current_submission(annotator):
        annotator.submission = submission.external_id
        # That an earlier submission went unpaid is no reason to hold out this one's labels.
        if annotator.status in UNPAID:
            annotator.status = submission.status
        annotator.save(update_fields=["submission", "status"])
    return annotator


def record_first_submission(annotator: Annotator, arrival: Arrival) -> None:
    """`record_submission` in fewer queries, for an annotator created in this transaction."""
    if _claim_absent_submission(annotator, arrival):
        record_submission(annotator, arrival)
        return
    annotator.submissions.create(
        study_id=annotator.invitation_id,
        external_id=arrival.submission,
        platform_study=arrival.platform_study,
    )


def _claim_absent_submission(annotator: Annotator, arrival: Arrival) -> int:
    """An export may list a submission before it opens the link. Returns the updated row count."""
    return Submission.objects.filter(
        study=annotator.invitation_id,
        absent_participant=arrival.identity,
        external_id=arrival.submission,
    ).update(annotator=annotator, absent_participant="", **_get_start(annotator))


def _get_start(annotator: Annotator) -> dict[str, str | int]:
    """The field values of a submission that begins now."""
    kind = Kind.REPEAT if annotator.ending in _FINAL_ENDINGS else Kind.WORK
    return {"kind": kind, "answered_before": annotator.answered}


def is_repeat(annotator: Annotator, arrival: Arrival) -> bool:
    """Whether the annotator's work ended under another submission than that of `arrival`."""
    if annotator.ending not in _FINAL_ENDINGS:
        return False
    return _find_submission(annotator, arrival) != _get_current_submission(annotator)


def has_work_in_current_submission(annotator: Annotator) -> bool:
    """False if the annotator has answers, and all of them belong to earlier submissions."""
    current = _get_current_submission(annotator)
    return not (current and 0 < current.answered_before == annotator.answered)


def _get_current_submission(annotator: Annotator) -> Submission | None:
    return annotator.submissions.filter(kind=Kind.WORK).order_by("id").last()


def _find_submission(annotator: Annotator, arrival: Arrival) -> Submission | None:
    """By submission id. If either side lacks that id, by the platform's study id alone."""
    candidates = list(annotator.submissions.order_by("-id"))
    for submission in candidates:
        if arrival.submission and submission.external_id == arrival.submission:
            return submission
    compatible = [
        submission
        for submission in candidates
        if not _are_in_conflict(submission.external_id, arrival.submission)
        and not _are_in_conflict(submission.platform_study, arrival.platform_study)
    ]
    return min(compatible, key=lambda submission: submission.kind != Kind.WORK, default=None)


def _are_in_conflict(stored_id: str, arriving_id: str) -> bool:
    return bool(stored_id and arriving_id) and stored_id != arriving_id


def create_missing_submissions(study: Study) -> None:
    """For an archive that has no table of submissions, and one submission on each annotator."""
    workers = Annotator.objects.filter(invitation=study.pk, identifier="", submissions=None)
    Submission.objects.bulk_create(
        Submission(
            study=study, annotator=worker, external_id=worker.submission, status=worker.status
        )
        for worker in workers.exclude(rater__identity="").order_by("pk")
    )
