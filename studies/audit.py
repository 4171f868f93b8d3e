"""Who excluded someone, saw identities, changed a role or deleted something."""

import logging
from contextvars import ContextVar

from django.db import transaction
from django.db.models import QuerySet

from studies.models import AuditEntry, Study

logger = logging.getLogger(__name__)
# Set by `studies.access`, which every request passes before it can do any of this.
actor: ContextVar[str] = ContextVar("actor", default="the command line")


def record(study: Study | None, action: str, subject: str = "") -> None:
    entry = AuditEntry.objects.create(
        actor=actor.get(),
        study_number=study.pk if study else None,
        study=study.slug if study else "",
        action=action,
        subject=subject,
    )
    # Without the subject, which may be a person who is later erased.
    facts = {"actor": entry.actor, "study": entry.study, "entry": entry.pk}
    transaction.on_commit(lambda: logger.info(action, extra=facts))


def entries(study: Study) -> QuerySet[AuditEntry]:
    return AuditEntry.objects.filter(study_number=study.pk, study=study.slug)


def get_installation_entries() -> QuerySet[AuditEntry]:
    """Return the entries that belong to no study, such as changes to accounts."""
    return AuditEntry.objects.filter(study_number=None, study="")
