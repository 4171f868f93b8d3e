from django.db import models
from django.db.models import Q

from annotation.models.annotators import Annotator
from studies.models import Item, Side, Study


class Seat(models.Model):
    """One person's place on one item. Seats are made in shuffled order and handed out by id."""

    class State(models.IntegerChoices):
        OPEN = 0
        HELD = 1  # free again once its lease has ended
        FILLED = 2

    study = models.ForeignKey(Study, models.CASCADE, related_name="seats", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="seats", db_index=False)
    number = models.SmallIntegerField()
    shown_first = models.SmallIntegerField(choices=Side)
    state = models.SmallIntegerField(choices=State, default=State.OPEN)
    annotator = models.ForeignKey(Annotator, models.RESTRICT, null=True, db_index=False)
    lease_ends = models.FloatField(default=0)  # Unix time

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["item", "number"], name="seat_number"),
            models.UniqueConstraint(
                fields=["annotator", "item"], condition=Q(annotator__isnull=False), name="seat_once"
            ),
        ]
        indexes = [models.Index(fields=["study", "state", "id"], name="seat_queue")]


class Turn(models.Model):
    """An item as it was put before one person. It outlives their seat, for late answers."""

    class Kind(models.IntegerChoices):
        ORDINARY = 0
        PRACTICE = 1
        QUALIFICATION = 2
        CHECK = 3
        REPEAT = 4
        ATTENTION = 5  # borrows the questions of its item, and shows an instruction instead
        SAMPLE = 6  # as an ordinary one, but with no seat

    VOTES = (Kind.ORDINARY, Kind.SAMPLE)

    class Outcome(models.IntegerChoices):
        OPEN = 0
        ANSWERED = 1
        SKIPPED = 2
        FLAGGED = 3

    annotator = models.ForeignKey(Annotator, models.CASCADE, related_name="turns", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="+")
    kind = models.SmallIntegerField(choices=Kind, default=Kind.ORDINARY)
    shown_first = models.SmallIntegerField(choices=Side)
    outcome = models.SmallIntegerField(choices=Outcome, default=Outcome.OPEN)
    # Unix times, and how long the page was in view between them.
    started = models.FloatField()
    finished = models.FloatField(null=True)
    seconds = models.FloatField(null=True)
    # The form as it was sent, as a query string, and the one browser that may see it again.
    form = models.TextField(blank=True)
    browser = models.BigIntegerField(default=0)
    reason = models.TextField(blank=True)
    # Questions with a known answer, and how many of them were answered so.
    known = models.SmallIntegerField(default=0)
    matched = models.SmallIntegerField(default=0)
    # Unix time at which a change of criteria made this vote incomplete, or 0. See `votes`.
    superseded_at = models.FloatField(default=0, db_default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["annotator", "item", "kind", "superseded_at"], name="turn_once"
            )
        ]
        indexes = [
            models.Index(fields=["item"], condition=Q(superseded_at__gt=0), name="turn_superseded")
        ]
