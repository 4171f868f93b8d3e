from annotation.models.annotators import Annotator, Consent, Device
from annotation.models.assignments import Seat, Turn
from annotation.models.invitations import (
    DEFAULT_PER_ITEM,
    DEFAULT_QUOTA,
    ConsentText,
    Invitation,
    new_code,
    new_revision,
)
from annotation.models.submissions import Submission

__all__ = [
    "DEFAULT_PER_ITEM",
    "DEFAULT_QUOTA",
    "Annotator",
    "Consent",
    "ConsentText",
    "Device",
    "Invitation",
    "Seat",
    "Submission",
    "Turn",
    "new_code",
    "new_revision",
]
