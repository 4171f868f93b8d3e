"""What can be asked for, checked alike for pages, commands and the API."""

from rest_framework import serializers as s

from judging.runs import MAX_CONCURRENCY
from studies.schemas import Strict


def _text(help_text: str) -> s.CharField:
    return s.CharField(max_length=20_000, allow_blank=True, required=False, help_text=help_text)


def _whole(most: int, least: int = 1, help_text: str = "") -> s.IntegerField:
    return s.IntegerField(
        min_value=least, max_value=most, required=False, allow_null=True, help_text=help_text
    )


class SampleValues(Strict):
    size = _whole(
        10**7, 0, "Items to add. Unless told, what is suggested, once those drawn are done."
    )
    crowd = s.BooleanField(required=False, help_text="For annotators, and not for you.")


class Funding(Strict):
    budget = s.FloatField(required=False, allow_null=True, help_text="US dollars.")
    no_budget = s.BooleanField(required=False)


class Taste(Strict):
    judge = s.CharField(max_length=200, help_text="NAME, or NAME@2 for that version.")
    criterion = _text("Needed if several have labels.")
    annotators = _text("Whose taste to match, with commas between names. Everyone's unless told.")


class TuningValues(Taste, Funding):
    concurrency = _whole(MAX_CONCURRENCY)
    anyway = s.BooleanField(required=False, help_text="Though the splits are small.")


class RecheckValues(Funding):
    sample = _whole(100_000, help_text="Items to ask again; 200 unless told.")
    concurrency = _whole(MAX_CONCURRENCY)


class RulingSubject(Strict):
    pair = s.CharField(max_length=500)
    criterion = s.CharField(max_length=200, allow_blank=True, default="")


class RulingValues(RulingSubject):
    choice = s.CharField(max_length=200)
    reason = s.CharField()
    replace = s.BooleanField(
        default=False, help_text="Replace another expert's ruling, which is otherwise refused."
    )
