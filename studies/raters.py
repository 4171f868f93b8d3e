"""Naming the people who label, without revealing who they are."""

from django.utils.crypto import get_random_string

from studies.models import Rater, Study


def pseudonym(prefix: str = "annotator") -> str:
    return f"{prefix}-{get_random_string(6, 'abcdefghjkmnpqrstuvwxyz23456789')}"


def add_person(study: Study, identity: str = "", simulated: bool = False) -> Rater:
    """A new person under a random pseudonym, which tells nothing of their `identity`."""
    while True:
        rater, created = study.raters.get_or_create(
            kind=Rater.Kind.HUMAN,
            name=pseudonym("simulated" if simulated else "annotator"),
            defaults={"identity": identity, "simulated": simulated},
        )
        if created:
            return rater
