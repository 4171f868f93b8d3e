import secrets

from django.db import models

from studies.accounts import public_url
from studies.models import Study

# The alternative annotator test needs 30 items from a person, and some lack a second vote.
DEFAULT_QUOTA = 40
DEFAULT_PER_ITEM = 3


def new_code() -> str:
    return secrets.token_urlsafe(16)


def new_revision() -> int:
    return secrets.randbits(62)


class Invitation(models.Model):
    """How a study is put before people."""

    class Entry(models.TextChoices):
        OPEN = "open", "Anyone with the link"
        PROLIFIC = "prolific", "Prolific"
        CONNECT = "connect", "CloudResearch Connect"
        PERSONAL = "personal", "Personal links only"

    study = models.OneToOneField(Study, models.CASCADE, primary_key=True)
    code = models.CharField(max_length=32, unique=True, default=new_code)
    # Changes with anything that a `Desk` holds.
    revision = models.BigIntegerField(default=new_revision)
    is_open = models.BooleanField(default=False)
    per_item = models.PositiveSmallIntegerField(default=DEFAULT_PER_ITEM)
    quota = models.PositiveIntegerField(default=DEFAULT_QUOTA)  # 0 for no limit
    # Only the items of the study's random samples get seats.
    sample_only = models.BooleanField(default=False)

    entry = models.CharField(max_length=10, choices=Entry, default=Entry.OPEN)
    # On an open link, do not ask people who they are: only a cookie tells them apart.
    anonymous = models.BooleanField(default=False)
    id_parameter = models.CharField(max_length=50, blank=True)
    signed = models.BooleanField(default=False)
    consent = models.TextField(blank=True)
    consent_version = models.PositiveIntegerField(default=0)

    qualifying = models.PositiveSmallIntegerField(default=0)
    pass_percent = models.PositiveSmallIntegerField(default=70)
    # How many of each a person gets with their quota. Null is what is usual for the entry.
    checks = models.PositiveSmallIntegerField(null=True)
    attention_checks = models.PositiveSmallIntegerField(null=True)
    repeats = models.PositiveSmallIntegerField(null=True)

    # Each is a code, or the address that the platform gave.
    completed = models.CharField(max_length=500, blank=True)
    screened_out = models.CharField(max_length=500, blank=True)
    no_work = models.CharField(max_length=500, blank=True)

    # In the currency of the platform.
    reward = models.FloatField(null=True)
    hourly_pay = models.FloatField(default=12)
    fee_percent = models.FloatField(default=0)

    @property
    def url(self) -> str:
        return public_url("annotate", self.code)

    @property
    def on_platform(self) -> bool:
        return self.entry in (self.Entry.PROLIFIC, self.Entry.CONNECT)

    @property
    def asks_identifier(self) -> bool:
        return self.entry == self.Entry.OPEN and not self.anonymous


class ConsentText(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="consent_texts")
    version = models.PositiveIntegerField()
    text = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "version"], name="consent_version")]
