"""How items came to be labelled by people. Only a random choice can correct a judge's totals."""

from django.db import models

from studies.models.items import Item
from studies.models.study import Study


class Sample(models.Model):
    """One draw, in which every item that was there and not yet drawn had the same chance."""

    class Method(models.TextChoices):
        STRATIFIED = "stratified", "Drawn at random, in proportion from each task"
        SEATS = "seats", "Handed to annotators in random order"
        DECLARED = "declared", "Imported, and declared to be a random sample"

    study = models.ForeignKey(Study, models.CASCADE, related_name="samples")
    method = models.CharField(max_length=10, choices=Method)
    # Later items had no chance in it, and are weighted apart.
    newest_item = models.ForeignKey(Item, models.CASCADE, related_name="+")
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]


class Drawn(models.Model):
    item = models.OneToOneField(Item, models.CASCADE, primary_key=True, related_name="drawn")
    sample = models.ForeignKey(Sample, models.CASCADE, related_name="members")
