"""Sorting crowd submissions into pay lists, one set per platform study. Jurybox pays nobody."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from decimal import ROUND_UP, Decimal
from enum import StrEnum

from django.db import transaction
from django.db.models import QuerySet

from annotation import seats
from annotation.models import Annotator, Submission
from annotation.submission_statuses import (
    APPROVED,
    AWAITING_REVIEW,
    REFUSED,
    UNPAID,
    UNSUBMITTED,
)
from studies import audit
from studies.errors import Refusal
from studies.models import Study

Ending, Kind, Decision = Annotator.Ending, Submission.Kind, Submission.Decision
# Stands for the platform study of submissions whose link had no study id.
NO_STUDY_ID = "unknown"


class Action(StrEnum):
    APPROVE = "approve"
    PAID = "paid"
    DECIDE = "decide"
    UNPAID = "unpaid"


@dataclass(frozen=True)
class Entry:
    """One submission, and what is to be done about it."""

    submission: Submission
    # Study items answered under this submission.
    answered: int
    action: Action
    reason: str
    # False for a submission that is unpaid, or was approved on the platform without any work.
    is_payable: bool
    # `answered`, plus those of the worker's earlier submissions that are not paid themselves.
    bonus_items: int = 0

    @property
    def platform_study(self) -> str:
        return self.submission.platform_study or NO_STUDY_ID


def list_entries(study: Study) -> list[Entry]:
    """Every submission of `study` exactly once, in order of arrival."""
    by_worker: dict[int | None, list[Submission]] = defaultdict(list)
    rows = study.submissions.select_related("annotator__rater", "annotator__invitation")
    for submission in rows.defer("annotator__invitation__consent").order_by("id"):
        by_worker[submission.annotator_id].append(submission)
    entries = [_build_entry(submission, 0, False) for submission in by_worker.pop(None, [])]
    for submissions in by_worker.values():
        entries += _list_worker_entries(submissions)
    return sorted(entries, key=lambda entry: entry.submission.pk)


def _list_worker_entries(submissions: list[Submission]) -> Iterator[Entry]:
    """`submissions` are all of one annotator's, oldest first."""
    annotator = submissions[0].annotator
    assert annotator
    working = [submission for submission in submissions if submission.kind == Kind.WORK]
    unpaid_items = 0
    for submission, following in zip(working, [*working[1:], None], strict=False):
        answered_after = following.answered_before if following else annotator.answered
        answered = answered_after - submission.answered_before
        entry = _build_entry(submission, answered, is_current=following is None)
        unpaid_items += answered
        if entry.is_payable:
            entry, unpaid_items = replace(entry, bonus_items=unpaid_items), 0
        yield entry
    for submission in submissions:
        if submission.kind != Kind.WORK:
            yield _build_entry(submission, 0, False)


def _build_entry(submission: Submission, answered: int, is_current: bool) -> Entry:
    action, reason = _assess_work(submission, answered, is_current)
    status = submission.status
    has_work = answered > 0 or action == Action.APPROVE
    if status in APPROVED:
        action = Action.PAID
    elif submission.decision:
        action = Action.APPROVE if submission.decision == Decision.PAY else Action.UNPAID
    elif status in REFUSED:
        action = Action.UNPAID
    elif status in UNPAID:
        # The platform will not pay for it unasked, but whoever did work may deserve pay.
        action = Action.DECIDE if has_work else Action.UNPAID
    elif status == AWAITING_REVIEW and action == Action.UNPAID:
        action = Action.DECIDE
    is_payable = action == Action.APPROVE or (
        action == Action.PAID and (has_work or submission.decision == Decision.PAY)
    )
    return Entry(submission, answered, action, reason, is_payable)


def _assess_work(submission: Submission, answered: int, is_current: bool) -> tuple[Action, str]:
    """The action and its reason, from what happened in Jurybox alone."""
    annotator = submission.annotator
    if annotator is None or submission.kind == Kind.ABSENT:
        return Action.DECIDE, "Did not open the link, or declined consent"
    if submission.kind == Kind.REPEAT:
        return Action.DECIDE, "Came again after their work had ended"
    if not is_current and not answered:
        return Action.DECIDE, "Answered nothing, and came back with a later submission"
    if not is_current:
        return Action.DECIDE, "Stopped part-way, and came back with a later submission"
    if annotator.ending == Ending.SCREENED_OUT:
        return Action.UNPAID, "Failed the qualification"
    quota = annotator.invitation.quota if annotator.quota is None else annotator.quota
    # The ending is stored on their next request, which they may never make.
    if annotator.ending == Ending.FINISHED or (answered and 0 < quota <= annotator.answered):
        return Action.APPROVE, "Finished"
    if annotator.rater.excluded and answered:
        return Action.APPROVE, "Excluded part-way"
    if annotator.ending == Ending.NO_WORK:
        return Action.UNPAID, "Found no work"
    is_recent = annotator.seen > time.time() - seats.LEASE_SECONDS
    if is_recent and submission.status in UNSUBMITTED and not annotator.rater.excluded:
        return Action.DECIDE, "Has not finished, and may still be working"
    return Action.DECIDE, "Stopped part-way" if answered else "Stopped before answering an item"


def group_by_platform_study(entries: list[Entry]) -> dict[str, list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.platform_study].append(entry)
    return dict(groups)


@transaction.atomic
def set_decision(submission: Submission, decision: str) -> None:
    """A blank `decision` undoes one. The id of an absent worker who is not paid is deleted."""
    audit.record(submission.study, "decided about a submission", decision or "undecided")
    if submission.annotator_id is None and decision == Decision.DO_NOT_PAY:
        submission.delete()
        return
    submission.decision = decision
    submission.save(update_fields=["decision"])


def to_hold_out(study: Study) -> QuerySet[Annotator]:
    """Those whose work will not be paid for, and whose labels still count."""
    workers = Annotator.objects.filter(
        invitation=study.pk, status__in=UNPAID, rater__excluded=False
    )
    workers = workers.exclude(rater__identity="").exclude(submissions__decision=Decision.PAY)
    return workers.select_related("rater").order_by("pk")


def _select_entries(
    study: Study, platform_study: str | None, is_listed: Callable[[Entry], bool]
) -> list[Entry]:
    """Prolific refuses a list with ids from another of its studies, so a list covers one.

    Without `platform_study`, a submission that has no study id conflicts with no other."""
    entries = list_entries(study)
    listed = list(filter(is_listed, entries))
    groups = group_by_platform_study(listed)
    if platform_study is None:
        if len(groups.keys() - {NO_STUDY_ID}) > 1:
            raise Refusal(
                "People are to be paid in several Prolific studies. "
                f"Set platform_study to one of: {', '.join(groups)}."
            )
        return listed
    known = group_by_platform_study(entries)
    if platform_study not in known:
        raise Refusal(
            f"No submission has the platform_study {platform_study!r}. "
            f"The known ones are: {', '.join(known) or 'none'}."
        )
    return groups.get(platform_study, [])


def _get_listed_id(submission: Submission, ids: str) -> str:
    if ids == "participant":
        return submission.participant
    if not submission.external_id:
        raise Refusal(
            f"The submission of {submission.participant} has no submission id. "
            "Upload Prolific’s export first, or list participant ids."
        )
    return submission.external_id


def approval_list(
    study: Study, platform_study: str | None = None, ids: str = "participant"
) -> list[str]:
    """Lines of ids. `ids` is "participant" or "submission"."""
    entries = _select_entries(study, platform_study, lambda entry: entry.action == Action.APPROVE)
    waiting = [_get_listed_id(entry.submission, ids) for entry in entries]
    return [f"{listed_id}\n" for listed_id in dict.fromkeys(waiting)]


def bonus_list(
    study: Study,
    each: Decimal,
    per_item: Decimal,
    platform_study: str | None = None,
    ids: str = "participant",
) -> list[str]:
    """Lines of id and amount, in whole units of the currency as Prolific takes them."""
    amounts: dict[str, Decimal] = defaultdict(Decimal)
    rewarded: set[str] = set()
    for entry in _select_entries(study, platform_study, lambda entry: entry.is_payable):
        participant = entry.submission.participant
        amount = per_item * entry.bonus_items + (0 if participant in rewarded else each)
        amounts[_get_listed_id(entry.submission, ids)] += amount
        rewarded.add(participant)
    return [
        f"{listed_id},{amount.quantize(Decimal('0.01'), ROUND_UP)}\n"
        for listed_id, amount in amounts.items()
        if amount
    ]
