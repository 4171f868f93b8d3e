"""Reading Prolific's export of submissions, and matching its rows to the stored submissions."""

from collections import Counter, defaultdict
from typing import BinaryIO, NamedTuple

from django.db import transaction

from annotation import platforms
from annotation.models import Annotator, Submission
from studies.errors import Refusal
from studies.formats import values
from studies.formats.columns import plain
from studies.formats.containers import read_rows
from studies.formats.rows import BadInput, Reading
from studies.locks import lock_study
from studies.models import Study

Kind = Submission.Kind
# The status of a submission that its platform study's export does not list.
UNKNOWN = "unknown"
AWAITING_REVIEW = "awaiting review"
APPROVED = ("approved", "partially approved")
# Blank is the status of a submission that no export has covered.
UNSUBMITTED = ("active", "reserved", "")
REFUSED = ("screened out", "rejected")
UNPAID = (*REFUSED, "timed out", "returned", UNKNOWN)
# From the status that counts most, for a person with several submissions.
_PRECEDENCE = (*APPROVED, AWAITING_REVIEW, *UNSUBMITTED, *UNPAID)
_STATUSES = {plain(status): status for status in _PRECEDENCE if status not in ("", UNKNOWN)}


class _Row(NamedTuple):
    participant: str
    external_id: str  # blank if the file has no such column
    status: str


def _read_rows(stream: BinaryIO, name: str) -> list[_Row]:
    """Only three columns are read: the rest of the file is demographics."""
    rows = []
    for number, row in read_rows(stream, name, Reading()):
        cells = {plain(column): cell for column, cell in row.items()}
        if not {"participantid", "status"} <= cells.keys():
            raise BadInput(
                "it needs the columns Participant id and Status, as Prolific exports them"
            )
        participant = values.name(cells["participantid"])
        external_id = values.name(cells.get("submissionid", ""))
        status = _STATUSES.get(plain(values.name(cells["status"])))
        if status is None:
            raise BadInput(f"{cells['status']!r} is no status that Prolific uses", row=number)
        for platform_id in filter(None, (participant, external_id)):
            if not platforms.is_valid_id(platform_id):
                raise BadInput(f"{platform_id!r} is no id that Prolific uses", row=number)
        if participant:
            rows.append(_Row(participant, external_id, status))
    return sorted(rows, key=lambda row: _PRECEDENCE.index(row.status))


@transaction.atomic
def read_submissions(study: Study, stream: BinaryIO, name: str) -> list[str]:
    """Store each submission's status, from the export of one platform study.

    Returns the participant ids that submitted for payment but never came here."""
    try:
        rows = _read_rows(stream, name)
    except BadInput as problem:
        location = f"{name}, row {problem.row}" if problem.row else name
        raise Refusal(f"{location}: {problem.cause}.") from None
    lock_study(study.pk)
    stored = list(study.submissions.select_related("annotator__rater").order_by("-id"))
    by_participant: dict[str, list[Submission]] = defaultdict(list)
    for submission in stored:
        by_participant[submission.participant].append(submission)

    platform_study = _infer_platform_study(rows, by_participant)
    if platform_study is None:
        raise Refusal(f"Nobody in {name} has come to this study. Is it another study's list?")
    matches, unmatched_rows = _match_rows(rows, by_participant, platform_study)
    for submission in stored:
        if row := matches.get(submission.pk):
            submission.status = row.status
            submission.external_id = submission.external_id or row.external_id
            submission.platform_study = submission.platform_study or platform_study
        elif _should_be_listed(submission, platform_study):
            submission.status = submission.status or UNKNOWN
    fields = ["status", "external_id", "platform_study"]
    Submission.objects.bulk_update(stored, fields, batch_size=200)

    Submission.objects.bulk_create(
        _build_absent(study, row, platform_study, by_participant[row.participant])
        for row in unmatched_rows
        if row.status == AWAITING_REVIEW
    )
    # An absent worker's id is kept only for as long as their submission needs a decision.
    settled = study.submissions.filter(annotator=None).exclude(status=AWAITING_REVIEW)
    settled.exclude(decision=Submission.Decision.PAY).delete()
    _update_annotator_statuses(study)
    visitors = {submission.participant for submission in stored if submission.annotator}
    submitted = (row.participant for row in rows if row.status in (*APPROVED, AWAITING_REVIEW))
    return [participant for participant in dict.fromkeys(submitted) if participant not in visitors]


def _should_be_listed(submission: Submission, platform_study: str) -> bool:
    """Whether the export of `platform_study` would list `submission`, were it genuine.

    Anyone can type a participant id, which gives a submission with neither id."""
    has_ids = submission.platform_study or submission.external_id
    return submission.platform_study == platform_study or not has_ids


def _find_candidates(row: _Row, submissions: list[Submission]) -> list[Submission]:
    """Those of a participant's `submissions` that `row` may describe."""
    if not row.external_id:
        return submissions
    exact = [submission for submission in submissions if submission.external_id == row.external_id]
    return exact or [submission for submission in submissions if not submission.external_id]


def _infer_platform_study(
    rows: list[_Row], by_participant: dict[str, list[Submission]]
) -> str | None:
    """The export has no column for its study, so take the commonest among its submissions.

    Blank if none of them has a study id, and None if no row matches a submission."""
    counts = Counter(
        submission.platform_study
        for row in rows
        for submission in _find_candidates(row, by_participant[row.participant])
    )
    return max(counts, key=lambda study_id: (bool(study_id), counts[study_id]), default=None)


def _match_rows(
    rows: list[_Row], by_participant: dict[str, list[Submission]], platform_study: str
) -> tuple[dict[int, _Row], list[_Row]]:
    """The row of each matched submission by primary key, and the rows that match none."""
    matches: dict[int, _Row] = {}
    unmatched_rows = []
    for row in dict.fromkeys(rows):
        candidates = [
            submission
            for submission in _find_candidates(row, by_participant[row.participant])
            if submission.pk not in matches
        ]
        # The sort is stable, so of equal candidates the newest gets the best status.
        candidates.sort(
            key=lambda submission: (
                submission.platform_study != platform_study,
                submission.kind != Kind.WORK,
            )
        )
        if candidates:
            matches[candidates[0].pk] = row
        else:
            unmatched_rows.append(row)
    return matches, unmatched_rows


def _build_absent(
    study: Study, row: _Row, platform_study: str, siblings: list[Submission]
) -> Submission:
    """`siblings` are the stored submissions of the same participant."""
    annotator = next((sibling.annotator for sibling in siblings if sibling.annotator), None)
    return Submission(
        study=study,
        annotator=annotator,
        absent_participant="" if annotator else row.participant,
        external_id=row.external_id,
        platform_study=platform_study,
        kind=Kind.ABSENT,
        status=row.status,
    )


def _update_annotator_statuses(study: Study) -> None:
    """A repeat submission holds no work, so its status says nothing about the worker's labels."""
    statuses = defaultdict(list)
    submissions = study.submissions.exclude(annotator=None).exclude(kind=Kind.REPEAT)
    for annotator_id, status in submissions.values_list("annotator", "status"):
        statuses[annotator_id].append(status)
    annotators = [
        Annotator(pk=annotator_id, status=min(own, key=_PRECEDENCE.index))
        for annotator_id, own in statuses.items()
    ]
    Annotator.objects.bulk_update(annotators, ["status"], batch_size=200)
