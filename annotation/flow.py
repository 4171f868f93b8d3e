"""What an annotator sees next: consent, instructions, practice, qualification, work, an ending."""

import time
from enum import StrEnum

from django.db.models import QuerySet, Sum

from annotation import joining, mixing, own_sample, seats, submissions
from annotation.desk import Desk
from annotation.models import Annotator, Seat, Turn
from annotation.visits import Visit
from studies import bulk
from studies.models import Item

Ending, Phase = Annotator.Ending, Annotator.Phase
Kind = Turn.Kind


class Stage(StrEnum):
    """Every screen that is not an item."""

    CONSENT = "consent"
    INSTRUCTIONS = "instructions"
    PAUSED = "paused"
    # No seat was free. Whoever gets this makes sure of it, and then calls `run_out`.
    EMPTY = "empty"
    FINISHED = Ending.FINISHED.value
    DECLINED = Ending.DECLINED.value
    SCREENED_OUT = Ending.SCREENED_OUT.value
    NO_WORK = Ending.NO_WORK.value


def first_stage(desk: Desk) -> Stage:
    if not desk.is_open:
        return Stage.PAUSED
    return Stage.CONSENT if desk.invitation.consent.strip() else Stage.INSTRUCTIONS


def advance(visit: Visit) -> Turn | Stage:
    annotator, invitation = visit.annotator, visit.desk.invitation
    if annotator.on_sample and not visit.excluded:
        return _own_sample(visit)
    # A completion code that has been shown is never taken back for more work.
    paid = (
        invitation.on_platform
        and annotator.ending == Ending.FINISHED
        and not annotator.personal_code
    )
    if paid or annotator.ending in (Ending.DECLINED, Ending.SCREENED_OUT):
        return Stage(annotator.ending)
    if visit.excluded or 0 < visit.quota <= annotator.answered:
        return run_out(visit)
    if not visit.desk.is_open:
        has_ended = annotator.ending or _has_failed_qualification(visit)
        return run_out(visit) if has_ended else Stage.PAUSED
    if (
        annotator.phase == Phase.INSTRUCTIONS
        and not visit.desk.study.seats.filter(seats.free()).exists()
    ):
        return Stage.EMPTY  # before they spend any time on it
    annotator.ending = ""
    if _lacks_consent(visit):
        return Stage.CONSENT
    if annotator.phase == Phase.INSTRUCTIONS:
        return Stage.INSTRUCTIONS
    return _current(visit) or _training(visit) or _work(visit)


def _own_sample(visit: Visit) -> Turn | Stage:
    annotator = visit.annotator
    annotator.ending = ""
    if annotator.phase == Phase.INSTRUCTIONS:
        return Stage.INSTRUCTIONS
    if turn := _current(visit):
        return turn
    if own_sample.repeat_is_due(visit) and (pick := mixing.pick(visit, Kind.REPEAT)):
        return _show(visit, Kind.REPEAT, *pick)
    if item := own_sample.unseen(annotator, visit.desk.criteria).first():
        return _show(visit, Kind.SAMPLE, *mixing.on_random_sides(item))
    annotator.ending = Ending.FINISHED
    return Stage.FINISHED


def _lacks_consent(visit: Visit) -> bool:
    invitation = visit.desk.invitation
    if visit.annotator.on_sample:
        return False
    return visit.annotator.consent_version < invitation.consent_version and bool(
        invitation.consent.strip()
    )


def agree(visit: Visit, version: str) -> None:
    """Consent counts only for the version that they were shown."""
    invitation = visit.desk.invitation
    if _lacks_consent(visit) and version == str(invitation.consent_version):
        visit.annotator.consents.create(text=visit.desk.study.consent_texts.get(version=version))
        visit.annotator.consent_version = invitation.consent_version


def decline(visit: Visit) -> None:
    if not _lacks_consent(visit):
        return
    if visit.annotator.answered:
        run_out(visit)  # they refuse new terms, and are paid for their work under the old
        return
    visit.annotator.ending = Ending.DECLINED
    joining.forget_identity(visit.annotator.pk)


def reconsider(visit: Visit) -> None:
    """On a platform their id is gone, so they come back through the platform's link."""
    if visit.annotator.ending == Ending.DECLINED and (
        visit.annotator.personal_code or not visit.desk.invitation.on_platform
    ):
        visit.annotator.ending = ""


def begin(visit: Visit) -> None:
    if visit.annotator.phase == Phase.INSTRUCTIONS and not _lacks_consent(visit):
        visit.annotator.phase = Phase.PRACTICE


def run_out(visit: Visit) -> Stage:
    """End their visit, with the ending that their work so far has earned."""
    annotator = visit.annotator
    annotator.ending = get_earned_ending(visit)
    seats.release(Seat.objects.filter(annotator=annotator, state=seats.HELD))
    return Stage(annotator.ending)


def get_earned_ending(visit: Visit) -> Annotator.Ending:
    """`FINISHED` means that they are owed pay, which takes work and a passed qualification."""
    annotator = visit.annotator
    if annotator.ending in (Ending.DECLINED, Ending.SCREENED_OUT):
        return Ending(annotator.ending)
    if _has_failed_qualification(visit):
        return Ending.SCREENED_OUT
    if not annotator.answered and _count_missing_qualification_items(visit):
        return Ending.NO_WORK
    is_owed_pay = _has_worked(annotator) and submissions.has_work_in_current_submission(annotator)
    return Ending.FINISHED if is_owed_pay else Ending.NO_WORK


def _get_qualification_turns(visit: Visit) -> QuerySet[Turn]:
    """Those that were scored. After an edit of the criteria, one may have had no known answer."""
    return visit.annotator.turns.filter(kind=Kind.QUALIFICATION, known__gt=0)


def _count_missing_qualification_items(visit: Visit) -> int:
    required_count = visit.desk.invitation.qualifying
    if not required_count or visit.annotator.phase == Phase.WORK or visit.annotator.on_sample:
        return 0
    return max(required_count - _get_qualification_turns(visit).count(), 0)


def _has_passing_score(visit: Visit) -> bool:
    score = _get_qualification_turns(visit).aggregate(
        asked=Sum("known", default=0), right=Sum("matched", default=0)
    )
    return 100 * score["right"] >= visit.desk.invitation.pass_percent * score["asked"]


def _has_failed_qualification(visit: Visit) -> bool:
    return (
        visit.annotator.phase == Phase.QUALIFICATION
        and not _count_missing_qualification_items(visit)
        and not _has_passing_score(visit)
    )


def _has_worked(annotator: Annotator) -> bool:
    """Training is work if we then had no item for them, and not if they skipped every one."""
    outcomes = (
        set() if annotator.answered else set(annotator.turns.values_list("outcome", flat=True))
    )
    return annotator.answered > 0 or outcomes - {Turn.Outcome.OPEN} == {Turn.Outcome.ANSWERED}


def _current(visit: Visit) -> Turn | None:
    """The item that they were shown last, with the same sides, unless its seat has gone."""
    annotator = visit.annotator
    found = visit.turn(annotator.current) if annotator.current else None
    if (
        found
        and found[1]
        and (found[0].kind != Kind.ORDINARY or seats.renew_seat(annotator, found[0]))
    ):
        return found[0]
    annotator.current = 0
    return None


def _training(visit: Visit) -> Turn | Stage | None:
    annotator = visit.annotator
    if annotator.phase == Phase.PRACTICE:
        if unseen := mixing.unseen(visit, Item.Purpose.PRACTICE):
            return _show(visit, Kind.PRACTICE, *mixing.on_random_sides(unseen[0]))
        annotator.phase = Phase.QUALIFICATION
    if annotator.phase == Phase.QUALIFICATION:
        if _count_missing_qualification_items(visit):
            if pick := mixing.pick(visit, Kind.CHECK):
                return _show(visit, Kind.QUALIFICATION, *pick)
            if not _get_qualification_turns(visit).exists():
                return Stage.EMPTY  # nobody passes without a scored answer
        if not _has_passing_score(visit):
            annotator.ending = Ending.SCREENED_OUT
            return Stage.SCREENED_OUT
        annotator.phase = Phase.WORK
    return None


def _work(visit: Visit) -> Turn | Stage:
    for kind in mixing.get_due_extras(visit):
        if pick := mixing.pick(visit, kind):
            return _show(visit, kind, *pick)
    taken = seats.claim_seat(visit.annotator)
    if taken is None:
        return Stage.EMPTY
    turn = _show(visit, Kind.ORDINARY, taken.item_id, taken.shown_first)
    if turn.shown_first != taken.shown_first:
        seats.move_to_matching_side(visit.annotator, turn)
    return turn


def show_again(visit: Visit, turn: Turn) -> None:
    """After an answer to outdated criteria, ask the current ones while the item is still fresh."""
    annotator = visit.annotator
    if turn.kind != Kind.ORDINARY or not turn.superseded_at:
        return
    has_quota_left = not visit.quota or annotator.answered < visit.quota
    if has_quota_left and not annotator.current and seats.renew_seat(annotator, turn):
        _show(visit, Kind.ORDINARY, turn.item_id, turn.shown_first)
    else:
        seats.release(Seat.objects.filter(annotator=annotator, item=turn.item_id))


def _show(visit: Visit, kind: Kind, item_id: int, shown_first: int) -> Turn:
    annotator = visit.annotator
    # An item whose seat they once lost may come round again, and it keeps its sides.
    ((pk, shown_first, started, superseded_id),) = bulk.run_often(
        """INSERT INTO annotation_turn
            (annotator_id, item_id, kind, shown_first, started,
            outcome, form, browser, reason, known, matched)
        VALUES (%(annotator)s, %(item)s, %(kind)s, %(side)s, %(now)s, 0, '', 0, '', 0, 0)
        ON CONFLICT (annotator_id, item_id, kind, superseded_at)
            DO UPDATE SET started = excluded.started
        RETURNING id, shown_first, started, (
            SELECT max(earlier.id) FROM annotation_turn earlier
            WHERE earlier.annotator_id = %(annotator)s AND earlier.item_id = %(item)s
                AND earlier.superseded_at > 0)""",
        {
            "annotator": annotator.pk,
            "item": item_id,
            "kind": kind.value,
            "side": shown_first,
            "now": time.time(),
        },
    )
    annotator.current = pk
    turn = Turn(
        pk,
        annotator_id=annotator.pk,
        item_id=item_id,
        kind=kind,
        shown_first=shown_first,
        started=started,
    )
    if superseded_id and kind in Turn.VOTES:
        _continue_vote(visit, turn, Turn.objects.get(pk=superseded_id))
    return turn


def _continue_vote(visit: Visit, turn: Turn, superseded: Turn) -> None:
    """Keep the sides, so that a criterion has one label from them, and fill in their choices."""
    turn.shown_first = superseded.shown_first
    turn.form, turn.browser = superseded.form, superseded.browser
    turn.save(update_fields=["shown_first", "form", "browser"])
    if visit.annotator.previous == superseded.pk:
        visit.annotator.previous = visit.annotator.last_browser = 0
