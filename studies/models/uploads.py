"""Files that came through the browser or the API, and how imports stand."""

import uuid
from pathlib import Path

from django.conf import settings
from django.db import models

from studies.models.accounts import User
from studies.models.study import Study
from studies.signals import work_can_wait


class Upload(models.Model):
    class State(models.TextChoices):
        WORKING = "working"
        CHECKED = "checked"
        REFUSED = "refused"
        DONE = "done"

    study = models.ForeignKey(Study, models.CASCADE, related_name="uploads")
    user = models.ForeignKey(User, models.CASCADE)
    token = models.UUIDField(default=uuid.uuid4, unique=True)
    # Each file's name and how to read it. The files are kept in `folder`, by number.
    files = models.JSONField(default=list)
    options = models.JSONField(default=dict)
    state = models.CharField(max_length=10, choices=State, default=State.WORKING)
    attempts = models.SmallIntegerField(default=0)
    summary = models.JSONField(null=True)
    problems = models.JSONField(default=list)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    @property
    def folder(self) -> Path:
        return settings.JURYBOX_HOME / "uploads" / self.token.hex

    @property
    def lock_path(self) -> Path:
        """Outside `folder`, which is deleted while other processes may be waiting for the lock."""
        return self.folder.with_suffix(".lock")

    @property
    def progress(self) -> float:
        """Kept in a file, since the import's own transaction could show it to nobody."""
        if self.state != self.State.WORKING:
            return 1.0
        try:
            return float((self.folder / "progress").read_text())
        except OSError, ValueError:
            return 0.0


class PendingImport(models.Model):
    """An import that has committed something and not ended. See `studies.importing.whole`."""

    study = models.OneToOneField(Study, models.CASCADE, primary_key=True, related_name="+")
    # All its rows are in, and stay. Only seats and judge calls are still to follow.
    stored = models.BooleanField(default=False)
    # Until then, by table, the first and last id of each run of rows that it has added.
    rows = models.JSONField(default=dict)

    @classmethod
    def hidden(cls, study_id: int, model: type[models.Model]) -> models.Q:
        """Its rows, from all but itself. Nothing else may add this kind to the study meanwhile."""
        pending = None if work_can_wait.get() else cls.objects.filter(study=study_id).first()
        ranges = pending and pending.rows.get(model._meta.db_table)
        return models.Q(pk__gte=ranges[0][0]) if ranges else models.Q()
