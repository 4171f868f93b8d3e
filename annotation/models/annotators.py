import time

from django.db import models

from annotation.models.invitations import ConsentText, Invitation
from studies.models import Rater


class Annotator(models.Model):
    class Phase(models.IntegerChoices):
        INSTRUCTIONS = 0
        PRACTICE = 1
        QUALIFICATION = 2
        WORK = 3

    class Ending(models.TextChoices):
        FINISHED = "finished"
        DECLINED = "declined"
        SCREENED_OUT = "screened_out"
        NO_WORK = "no_work"

    rater = models.OneToOneField(Rater, models.CASCADE, primary_key=True)
    invitation = models.ForeignKey(Invitation, models.CASCADE, related_name="annotators")
    personal_code = models.CharField(max_length=32, blank=True)
    # What they typed on an open link, normalised for lookup. The rater's `identity` is as typed.
    identifier = models.CharField(max_length=200, blank=True)
    # The platform's id for their current submission, and the best status among their submissions.
    submission = models.CharField(max_length=100, blank=True)
    status = models.CharField(max_length=30, blank=True)
    quota = models.PositiveIntegerField(null=True)  # in place of the invitation's
    # A researcher, who labels the random sample and takes no seat, open study or not.
    on_sample = models.BooleanField(default=False)
    # The account whose editor role this annotator depends on ("Label some yourself"), or "".
    username = models.CharField(max_length=150, blank=True)

    consent_version = models.PositiveIntegerField(default=0)
    phase = models.SmallIntegerField(choices=Phase, default=Phase.INSTRUCTIONS)
    ending = models.CharField(max_length=12, choices=Ending, blank=True)
    # The last seat that they took from the queue. Without it each claim would scan all their work.
    cursor = models.BigIntegerField(default=0)
    # Study items answered, and how far they are through those and the checks among them.
    answered = models.IntegerField(default=0)
    step = models.IntegerField(default=0)
    # The ids of the turn on their screen and of the one before it, or 0.
    current = models.BigIntegerField(default=0)
    previous = models.BigIntegerField(default=0)
    last_browser = models.BigIntegerField(default=0)  # from which that one was answered
    # Unix times.
    joined = models.FloatField(default=time.time)
    seen = models.FloatField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["invitation", "identifier"],
                condition=~models.Q(identifier=""),
                name="annotator_identifier",
            )
        ]

    @property
    def url(self) -> str:
        return f"{self.invitation.url}?person={self.personal_code}"


class Consent(models.Model):
    annotator = models.ForeignKey(Annotator, models.CASCADE, related_name="consents")
    text = models.ForeignKey(ConsentText, models.CASCADE)
    given = models.DateTimeField(auto_now_add=True)


class Device(models.Model):
    """A network address and browser from which an annotator entered, as a keyed hash."""

    annotator = models.ForeignKey(Annotator, models.CASCADE, related_name="devices", db_index=False)
    fingerprint = models.CharField(max_length=64)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["annotator", "fingerprint"], name="device_once")
        ]
