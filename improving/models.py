from typing import Any

from django.db import models
from django.db.models.signals import pre_delete
from django.dispatch import receiver

from judging.models import Budget, Judge, Run
from studies.models import Criterion, Item, Study


class Tuning(models.Model):
    """One attempt to bring a judge closer to some people's taste, on one criterion."""

    class State(models.TextChoices):
        RUNNING = "running"
        PAUSED = "paused"
        DONE = "done"
        CANCELLED = "cancelled"

    class Stage(models.IntegerChoices):
        BASELINE = 0, "Asking the starting judge"
        WRITING = 1, "Writing the candidates"
        DEVELOPMENT = 2, "Trying the candidates on the development split"
        TEST = 3, "Scoring the winner on the test split"

    UNFINISHED = ("running", "paused")

    study = models.ForeignKey(Study, models.CASCADE, related_name="tunings")
    # Judges are named and not linked, so that deleting one cannot hide a use of the test split.
    judge = models.CharField(max_length=150)
    version = models.PositiveIntegerField()
    # The versions that have been deleted since, whose numbers may now be others'.
    deleted = models.JSONField(default=list)
    criterion = models.ForeignKey(Criterion, models.CASCADE, related_name="+")
    annotators = models.TextField(blank=True)
    # By split, the ids of its items as they stood at the start.
    splits = models.JSONField()

    state = models.CharField(max_length=10, choices=State, default=State.RUNNING)
    stage = models.SmallIntegerField(choices=Stage, default=Stage.BASELINE)
    message = models.TextField(blank=True)
    budget = models.ForeignKey(Budget, models.PROTECT, null=True, related_name="+")
    waived = models.BooleanField(default=False)
    concurrency = models.PositiveIntegerField(null=True)
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")
    heartbeat = models.FloatField(default=0)  # Unix time

    # Each has a kind and a version, and then its figures on the development split.
    candidates = models.JSONField(default=list)
    winner = models.PositiveIntegerField(null=True)
    # Which use of this criterion's test split it is; 0 until it gets there.
    test_use = models.PositiveIntegerField(default=0)
    result = models.JSONField(null=True)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    def title(self, version: int | None = None) -> str:
        return f"{self.judge}@{version or self.version}"

    @property
    def winner_title(self) -> str | None:
        return self.title(self.winner) if self.winner else None


class FormerRuling(models.Model):
    """A ruling that was replaced or withdrawn. It is no label, so no figure uses it."""

    class Outcome(models.TextChoices):
        REPLACED = "replaced"
        WITHDRAWN = "withdrawn"

    study = models.ForeignKey(Study, models.CASCADE, related_name="former_rulings")
    item = models.ForeignKey(Item, models.CASCADE, related_name="+")
    criterion = models.ForeignKey(Criterion, models.CASCADE, related_name="+")
    # The choice's name and the rater's name, since the rater is deleted with its last ruling.
    choice = models.CharField(max_length=200)
    rater_name = models.CharField(max_length=200, blank=True)
    reason = models.TextField(blank=True)
    outcome = models.CharField(max_length=10, choices=Outcome)
    ended_by = models.CharField(max_length=200)
    ended_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]


@receiver(pre_delete, sender=Judge)
def _note_deletion(instance: Judge, **signal: Any) -> None:
    for tuning in Tuning.objects.filter(study=instance.study_id, judge=instance.name):
        if instance.version in (tuning.version, *(one["version"] for one in tuning.candidates)):
            tuning.deleted.append(instance.version)
            tuning.save(update_fields=["deleted"])
