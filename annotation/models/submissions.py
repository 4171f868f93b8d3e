from django.db import models

from annotation.models.annotators import Annotator
from studies.models import Study


class Submission(models.Model):
    """One place that a worker took on a crowd platform. A worker may have several."""

    class Kind(models.TextChoices):
        # An annotator's newest submission of this kind is the one that their answers count for.
        WORK = "work"
        # It began after the annotator's work had ended, so it was given none.
        REPEAT = "repeat"
        # It is in the platform's export, but never opened the link.
        ABSENT = "absent"

    class Decision(models.TextChoices):
        PAY = "pay"
        DO_NOT_PAY = "do_not_pay"

    study = models.ForeignKey(Study, models.CASCADE, related_name="submissions")
    annotator = models.ForeignKey(Annotator, models.CASCADE, null=True, related_name="submissions")
    # Set only if `annotator` is null. Otherwise the id is the rater's `identity`.
    absent_participant = models.CharField(max_length=200, blank=True)
    # Prolific's SESSION_ID and STUDY_ID, or Connect's assignmentId and projectId. Blank if the
    # link did not have them.
    external_id = models.CharField(max_length=100, blank=True)
    platform_study = models.CharField(max_length=100, blank=True)
    kind = models.CharField(max_length=6, choices=Kind, default=Kind.WORK)
    # `Annotator.answered` when the submission began.
    answered_before = models.IntegerField(default=0)
    # From the platform's export. Blank until an export covers this submission.
    status = models.CharField(max_length=30, blank=True)
    # The owner's decision, which overrides the rules in `annotation.payments`.
    decision = models.CharField(max_length=10, choices=Decision, blank=True)

    @property
    def participant(self) -> str:
        return self.annotator.rater.identity if self.annotator else self.absent_participant
