from django.db import models


class AuditEntry(models.Model):
    """It names its study and its actor without a link, so that it outlives both."""

    at = models.DateTimeField(auto_now_add=True)
    actor = models.CharField(max_length=200)
    study_number = models.BigIntegerField(null=True, db_index=True)
    study = models.CharField(max_length=80, blank=True)
    action = models.CharField(max_length=50)
    subject = models.TextField(blank=True)

    class Meta:
        ordering = ["-id"]
