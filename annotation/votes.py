"""Keeps seats and label purposes consistent with the criteria that each item is asked.

A filled seat's annotator has an ordinary label on every criterion of its item. A vote that lacks
one is superseded: it gives up its seat, and its annotator may be assigned the item again. Its
labels stay ordinary until a seated annotator's label would put their criterion over the target.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import batched
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from annotation import seats
from annotation.models import Annotator, Invitation, Seat, Turn
from annotation.visits import Visit
from studies import bulk
from studies.criteria import active_criteria, asked_of
from studies.labels import NewLabel, note_edit, put_labels, record_labels
from studies.models import Criterion, Item, Label, Study

Kind, Purpose = Turn.Kind, Label.Purpose
VoteKey = tuple[int, int]  # item id, annotator id
_BATCH_SIZE = 2_000


def get_votes(study_id: int) -> QuerySet[Turn]:
    return Turn.objects.filter(
        annotator__invitation=study_id, kind__in=Turn.VOTES, outcome=Turn.Outcome.ANSWERED
    )


def _get_sibling_turns() -> QuerySet[Turn]:
    return Turn.objects.filter(annotator=OuterRef("annotator"), item=OuterRef("item"))


def _build_incomplete_filter(criteria: Iterable[Criterion]) -> Q:
    """Match turns or seats whose annotator lacks a label on any of `criteria` asked of the item."""
    labels = Label.objects.filter(item=OuterRef("item"), rater=OuterRef("annotator"), repeat=0)
    incomplete = Q(pk=0)
    for criterion in criteria:
        is_asked = Exists(Item.objects.filter(asked_of([criterion]), pk=OuterRef("item")))
        incomplete |= ~Exists(labels.filter(criterion=criterion)) & is_asked
    return incomplete


def store_vote(visit: Visit, turn: Turn, labels: list[NewLabel], is_outdated: bool) -> None:
    """Store the `labels` of a new or revised vote, and fill a seat with it if it is complete.

    `is_outdated` means that the page showed other criteria than the item is asked now.
    """
    study_id = visit.annotator.invitation_id
    is_revision = turn.outcome == Turn.Outcome.ANSWERED
    if not (is_revision or is_outdated or _has_superseded_votes(turn.item_id)):
        is_counted = turn.kind == Kind.SAMPLE or (
            not visit.excluded and seats.fill_seat(visit.annotator, turn)
        )
        record_labels(study_id, labels if is_counted else _mark_surplus(labels))
        return
    # Two votes on one item must not both take its last place under the target.
    Item.objects.select_for_update(no_key=True).only("id").get(pk=turn.item_id)
    put_labels(study_id, labels if turn.kind == Kind.SAMPLE else _mark_surplus(labels))
    stored_turn = Turn.objects.filter(pk=turn.pk)
    is_complete = not stored_turn.filter(_build_incomplete_filter(visit.desk.criteria)).exists()
    needs_seat = turn.kind == Kind.ORDINARY and not visit.excluded
    if is_complete and (not needs_seat or _ensure_filled_seat(visit.annotator, turn)):
        turn.superseded_at = 0
    elif is_outdated or not is_complete:
        turn.superseded_at = turn.superseded_at or time.time()
    stored_turn.update(superseded_at=turn.superseded_at, outcome=Turn.Outcome.ANSWERED)
    if needs_seat:
        _promote_labels(visit.desk.invitation, {(turn.item_id, turn.annotator_id)})


def _mark_surplus(labels: list[NewLabel]) -> list[NewLabel]:
    return [label._replace(purpose=Purpose.SURPLUS.value) for label in labels]


def _has_superseded_votes(item_id: int) -> bool:
    sql = "SELECT 1 FROM annotation_turn WHERE item_id = %s AND superseded_at > 0 LIMIT 1"
    return bool(bulk.run_often(sql, [item_id]))


def _ensure_filled_seat(annotator: Annotator, turn: Turn) -> bool:
    filled = Seat.objects.filter(annotator=annotator, item=turn.item_id, state=seats.FILLED)
    return filled.exists() or seats.fill_seat(annotator, turn)


def count_incomplete_votes(study: Study, criteria: list[Criterion], **signal: Any) -> int:
    """The number of votes that fill a seat and lack one of `criteria`."""
    filled_seats = Seat.objects.filter(study=study, state=seats.FILLED)
    return filled_seats.filter(_build_incomplete_filter(criteria)).count()


def supersede_incomplete_votes(study_id: int) -> int:
    """Release the seats of votes that lack a current criterion. Returns the number of votes."""
    incomplete = get_votes(study_id).filter(
        _build_incomplete_filter(active_criteria(study_id)), superseded_at=0
    )
    turn_ids = list(incomplete.values_list("id", flat=True))
    for batch in batched(turn_ids, _BATCH_SIZE, strict=False):
        with transaction.atomic(savepoint=False):
            turns = Turn.objects.filter(bulk.among("id", batch))
            turns.update(superseded_at=time.time())
            seats.release(
                Seat.objects.filter(
                    Exists(turns.filter(annotator=OuterRef("annotator"), item=OuterRef("item"))),
                    item__in=turns.values("item"),
                    state=seats.FILLED,
                )
            )
    return len(turn_ids)


def reinstate_complete_votes(invitation: Invitation) -> None:
    """Seat superseded votes that are complete again, as after a new criterion is removed."""
    superseded = get_votes(invitation.pk).filter(superseded_at__gt=0)
    if not superseded.exists():
        return
    has_vacancy = Exists(Seat.objects.filter(item=OuterRef("item")).exclude(state=seats.FILLED))
    later_turns = _get_sibling_turns().filter(
        Q(superseded_at=0) | Q(superseded_at__gt=OuterRef("superseded_at")), kind__in=Turn.VOTES
    )
    candidates = superseded.filter(
        ~_build_incomplete_filter(active_criteria(invitation.pk)),
        ~Exists(later_turns),
        has_vacancy | Q(kind=Kind.SAMPLE),
        annotator__rater__excluded=False,
    )
    turn_ids = list(candidates.order_by("id").values_list("id", flat=True))
    for batch in batched(turn_ids, _BATCH_SIZE, strict=False):
        with transaction.atomic(savepoint=False):
            turns = candidates.filter(bulk.among("id", batch))
            # An annotator with a request in progress may be starting a later turn on the item.
            annotator_ids = set(
                Annotator.objects.select_for_update(no_key=True, skip_locked=True)
                .filter(pk__in=Turn.objects.filter(bulk.among("id", batch)).values("annotator"))
                .values_list("pk", flat=True)
            )
            complete = [vote for vote in _list_votes(turns) if vote.annotator_id in annotator_ids]
            reinstated = [vote for vote in complete if vote.kind == Kind.SAMPLE]
            reinstated += seats.seat_votes([vote for vote in complete if vote.kind != Kind.SAMPLE])
            Turn.objects.filter(bulk.among("id", [vote.turn_id for vote in reinstated])).update(
                superseded_at=0
            )
            _promote_labels(invitation, {(vote.item_id, vote.annotator_id) for vote in reinstated})


def _list_votes(turns: QuerySet[Turn]) -> list[seats.Vote]:
    rows = turns.order_by("id").values_list("id", "item", "annotator", "kind", "shown_first")
    return [seats.Vote(*row) for row in bulk.fetch(rows)]


def restore_votes(annotator: Annotator) -> int:
    """Count the votes of an annotator who is no longer excluded, as far as the target allows.

    Returns the number of items on which a label of theirs stays surplus.
    """
    invitation = annotator.invitation
    votes = _get_seat_votes(invitation.pk).filter(annotator=annotator)
    labels = _get_vote_labels(votes)
    labels.update(purpose=Purpose.SURPLUS)
    current_votes = _list_votes(votes.filter(superseded_at=0))
    unseated_ids = [vote.turn_id for vote in {*current_votes} - {*seats.seat_votes(current_votes)}]
    # An item that is no longer asked has no vacant seat, and may still be under its target.
    asked_items = invitation.study.items.filter(asked_of(active_criteria(invitation.pk)))
    Turn.objects.filter(bulk.among("id", unseated_ids)).exclude(item__in=asked_items).update(
        superseded_at=time.time()
    )
    reinstate_complete_votes(invitation)
    _promote_labels(invitation, set(votes.values_list("item", "annotator")))
    return labels.filter(purpose=Purpose.SURPLUS).values("item").distinct().count()


def _get_seat_votes(study_id: int) -> QuerySet[Turn]:
    """Votes that the target applies to. Labels on a researcher's own sample come on top."""
    on_sample = _get_sibling_turns().filter(kind=Kind.SAMPLE, outcome=Turn.Outcome.ANSWERED)
    return get_votes(study_id).filter(~Exists(on_sample), annotator__rater__excluded=False)


def _get_vote_labels(votes: QuerySet[Turn]) -> QuerySet[Label]:
    return Label.objects.filter(
        Exists(votes.filter(item=OuterRef("item"), annotator=OuterRef("rater"))),
        item__in=votes.values("item"),
        repeat=0,
        purpose__in=[Purpose.ORDINARY, Purpose.SURPLUS],
    )


def _promote_labels(invitation: Invitation, vote_keys: Collection[VoteKey]) -> None:
    """Make these votes' surplus labels ordinary, without putting a criterion over the target.

    At the target, a seated vote's label replaces an unseated one's, which becomes surplus.
    """
    surplus_labels = Label.objects.filter(
        bulk.among("item", {item_id for item_id, _ in vote_keys}), purpose=Purpose.SURPLUS
    )
    item_ids = set(surplus_labels.values_list("item", flat=True))
    if not item_ids:
        return
    on_items = bulk.among("item", item_ids)
    votes = _get_seat_votes(invitation.pk).filter(on_items)
    seated = set(Seat.objects.filter(on_items, state=seats.FILLED).values_list("item", "annotator"))
    superseded = set(votes.filter(superseded_at__gt=0).values_list("item", "annotator"))
    counted: dict[tuple[int, int], dict[int, VoteKey]] = defaultdict(dict)
    candidates = []
    rows = _get_vote_labels(votes).order_by("id")
    for label_id, item_id, criterion_id, rater_id, purpose in rows.values_list(
        "id", "item", "criterion", "rater", "purpose"
    ):
        key = (item_id, rater_id)
        if purpose == Purpose.ORDINARY:
            counted[item_id, criterion_id][label_id] = key
        elif key in vote_keys and (key in seated or key in superseded):
            candidates.append((label_id, key, counted[item_id, criterion_id]))
    purposes = {}
    for label_id, key, peers in candidates:
        if len(peers) >= invitation.per_item:
            if key not in seated:
                continue
            if replaced_id := next((pk for pk in peers if peers[pk] not in seated), None):
                del peers[replaced_id]
                purposes[replaced_id] = Purpose.SURPLUS.value
        peers[label_id] = key
        purposes[label_id] = Purpose.ORDINARY.value
    if purposes:
        bulk.update(Label, ["purpose"], [(purpose, pk) for pk, purpose in purposes.items()])
        note_edit(invitation.pk)
