"""An invitation as plain data, checked alike for the page, the API and the set-up file."""

from decimal import Decimal
from typing import Any

from rest_framework import serializers as s

from annotation.invitations import MAX_PER_ITEM
from annotation.models import Invitation
from studies.schemas import Strict, long_text


def _count(most: int, **options: Any) -> s.IntegerField:
    return s.IntegerField(min_value=0, max_value=most, required=False, **options)


def _amount(**options: Any) -> s.FloatField:
    return s.FloatField(min_value=0, max_value=1e6, required=False, **options)


def _way_back(help_text: str) -> s.CharField:
    return s.CharField(max_length=500, allow_blank=True, required=False, help_text=help_text)


class InvitationValues(Strict):
    is_open = s.BooleanField(required=False)
    per_item = s.IntegerField(min_value=1, max_value=MAX_PER_ITEM, required=False)
    quota = _count(100_000, help_text="Study items for each person; 0 for no limit.")
    sample_only = s.BooleanField(
        required=False, help_text="Only the items that have been drawn at random."
    )
    entry = s.ChoiceField(Invitation.Entry.values, required=False)
    anonymous = s.BooleanField(
        required=False,
        help_text="On an open link, do not ask who people are. Each browser counts as a person.",
    )
    id_parameter = s.RegexField(
        r"^[A-Za-z0-9_]{1,50}$",
        allow_blank=True,
        required=False,
        error_messages={"invalid": "Use up to 50 letters, digits and underscores."},
    )
    signed = s.BooleanField(required=False, help_text="Accept only Prolific's signed links.")
    consent = long_text(
        help_text="Markdown. Each change is a new version, which people must accept."
    )
    qualifying = _count(100, help_text="Check items that people must pass first.")
    pass_percent = _count(100)
    checks = _count(
        100, allow_null=True, help_text="For each quota. Null is 3 on a platform, else 0."
    )
    attention_checks = _count(100, allow_null=True, help_text="Null is 2 on a platform, else 0.")
    repeats = _count(100, allow_null=True, help_text="Null is 2 on a platform, else 0.")
    completed = _way_back("The completion code, or the platform's address for it.")
    screened_out = _way_back("The same, for those who fail the qualification.")
    no_work = _way_back("The same, for those who find no work.")
    reward = _amount(allow_null=True, help_text="For each place.")
    hourly_pay = _amount(help_text="What a suggested reward aims at.")
    fee_percent = _amount()


# Whoever knows one of these can claim pay without working, so viewers never get them.
SECRET_KEYS = ("completed", "screened_out", "no_work")


class PayList(s.Serializer):
    platform_study = s.CharField(
        max_length=100,
        required=False,
        help_text="Prolific's STUDY_ID, or `unknown`. Needed if people came from several studies.",
    )
    ids = s.ChoiceField(["participant", "submission"], default="participant")


class Bonus(PayList):
    each = s.DecimalField(8, 4, min_value=Decimal(0), default=Decimal(0))
    per_item = s.DecimalField(8, 4, min_value=Decimal(0), default=Decimal(0))
