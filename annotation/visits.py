"""One request by one annotator, with their row locked, so that two tabs take turns."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.core.exceptions import PermissionDenied
from django.db import connection, transaction
from django.utils.translation import gettext as _

from annotation.desk import Desk, desk_at
from annotation.members import is_editor
from annotation.models import Annotator, Turn
from studies import bulk
from studies.models import Criterion

_ANNOTATOR = [field.attname for field in Annotator._meta.concrete_fields]
_TURN = [field.attname for field in Turn._meta.concrete_fields]
_PROGRESS = (
    "consent_version",
    "phase",
    "ending",
    "cursor",
    "answered",
    "step",
    "current",
    "previous",
    "last_browser",
    "seen",
)
_READ_ANNOTATOR = f"""SELECT i.revision, r.excluded,
        {", ".join(f'a."{name}"' for name in _ANNOTATOR)}
    FROM annotation_annotator a
    JOIN annotation_invitation i ON i.study_id = a.invitation_id
    JOIN studies_rater r ON r.id = a.rater_id
    WHERE a.rater_id = %s"""
_SAVE_ANNOTATOR = f"""UPDATE annotation_annotator
    SET {", ".join(f'"{name}" = %s' for name in _PROGRESS)}
    WHERE rater_id = %s"""
_READ_TURN = f"""SELECT item.task_id, item.b_id, {", ".join(f't."{name}"' for name in _TURN)}
    FROM annotation_turn t JOIN studies_item item ON item.id = t.item_id
    WHERE t.id = %s AND t.annotator_id = %s"""


@dataclass
class Visit:
    annotator: Annotator
    desk: Desk
    excluded: bool
    # Tells this browser from another that came with the same worker id.
    browser: int

    @property
    def quota(self) -> int:
        own = self.annotator.quota
        return self.desk.invitation.quota if own is None else own

    def turn(self, pk: int) -> tuple[Turn, list[Criterion]] | None:
        """One of their own turns, and what it asks."""
        for task, b, *row in bulk.run_often(_READ_TURN, [pk, self.annotator.pk]):
            return Turn.from_db("default", _TURN, row), self.desk.criteria_for(task, b is not None)
        return None


@contextmanager
def visiting(annotator_id: int, browser: int = 0) -> Iterator[Visit]:
    """Raises `Annotator.DoesNotExist` for someone who has been erased, and `PermissionDenied` for
    a team member who is no longer an editor."""
    with transaction.atomic():
        # Excluding someone changes their rater, so that row is locked too.
        lock = " FOR NO KEY UPDATE OF a, r" * connection.features.has_select_for_update
        rows = bulk.run_often(_READ_ANNOTATOR + lock, [annotator_id])
        if not rows:
            raise Annotator.DoesNotExist
        revision, excluded, *row = rows[0]
        annotator = Annotator.from_db("default", _ANNOTATOR, row)
        if annotator.username and not is_editor(annotator.username, annotator.invitation_id):
            raise PermissionDenied(
                _(
                    "You are no longer an editor of this study, so you cannot label its items. "
                    "Your earlier answers are kept, and no new one is saved."
                )
            )
        # Looking at an ending again is not working.
        was_over = bool(annotator.ending)
        yield Visit(annotator, desk_at(annotator.invitation_id, revision), bool(excluded), browser)
        if not (was_over and annotator.ending):
            annotator.seen = time.time()
        bulk.run_often(
            _SAVE_ANNOTATOR, [*(getattr(annotator, name) for name in _PROGRESS), annotator.pk]
        )
