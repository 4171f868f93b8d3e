"""The texts under comparison.

Imports write these tables in bulk, and each index slows that down, so a foreign key has one
only where a query starts from it, or where deleting a study would scan the table for every row.
"""

from django.db import models
from django.db.models.functions import Length

from studies.models.study import Renamable, Study, Task

# The few items that are no part of the study's own sample.
ASIDE = ~models.Q(purpose="study")


class LanguageModel(Renamable):
    """One row serves a model both as a generator and as a judge."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="language_models")
    family = models.CharField(max_length=200, blank=True)
    scores = models.JSONField(default=dict, blank=True)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["study", "name"], name="model_name")]


class Prompt(models.Model):
    task = models.ForeignKey(Task, models.CASCADE, related_name="prompts", db_index=False)
    # The last thing that the user said; `history` holds the turns before it.
    text = models.TextField(blank=True)
    history = models.JSONField(default=list)
    preference = models.TextField(blank=True)
    references = models.JSONField(default=list)
    digest = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["digest", "task"], name="prompt_once")]

    @property
    def turns(self) -> list[dict[str, str]]:
        return [*self.history, {"role": "user", "content": self.text}]


class Response(models.Model):
    prompt = models.ForeignKey(Prompt, models.CASCADE, related_name="responses")
    model = models.ForeignKey(LanguageModel, models.RESTRICT, null=True, db_index=False)
    # Before the text, so that SQLite can read it without reading past the text.
    length = models.GeneratedField(
        expression=Length("text"), output_field=models.IntegerField(), db_persist=True
    )
    text = models.TextField(blank=True)
    # Turns between the prompt and this text, where the two sides of a conversation diverged.
    history = models.JSONField(default=list)
    # Of a response that came to be paired. Its pairs take it over.
    metadata = models.JSONField(default=dict)
    digest = models.BigIntegerField()

    @property
    def turns(self) -> list[dict[str, str]]:
        return [*self.history, {"role": "assistant", "content": self.text}]


class ItemQuerySet(models.QuerySet["Item"]):
    def whole(self) -> ItemQuerySet:
        return self.select_related("task", "prompt", "a__model", "b__model")


class Item(models.Model):
    """A pair of responses, or with no `b` a single response to grade or score."""

    class Purpose(models.TextChoices):
        STUDY = "study"
        PRACTICE = "practice"
        CHECK = "check"
        PROBE = "probe"

    study = models.ForeignKey(Study, models.CASCADE, related_name="items")
    key = models.CharField(max_length=500)
    task = models.ForeignKey(Task, models.CASCADE, related_name="items", db_index=False)
    prompt = models.ForeignKey(Prompt, models.CASCADE, related_name="+")
    a = models.ForeignKey(Response, models.CASCADE, related_name="+")
    b = models.ForeignKey(Response, models.CASCADE, null=True, related_name="+")
    # Items that open with the same words share a cluster: intervals delete them together.
    cluster = models.BigIntegerField()
    digest = models.BigIntegerField()
    purpose = models.CharField(max_length=10, choices=Purpose, default=Purpose.STUDY)
    metadata = models.JSONField(default=dict)

    objects = ItemQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "key"], name="item_key")]
        indexes = [models.Index(fields=["study"], condition=ASIDE, name="item_aside")]

    @property
    def is_pair(self) -> bool:
        return self.b_id is not None

    @property
    def responses(self) -> list[Response]:
        return [self.a, self.b] if self.b else [self.a]
