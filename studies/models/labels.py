"""The one table that holds what people, judges and gold keys said."""

from django.db import models

from studies.models.items import ASIDE, Item, LanguageModel
from studies.models.study import Choice, Criterion, Study


class Rater(models.Model):
    """A person, a gold key, or one version of a judge. Anonymous votes share the empty name."""

    class Kind(models.TextChoices):
        HUMAN = "human"
        JUDGE = "judge"
        GOLD = "gold"

    study = models.ForeignKey(Study, models.CASCADE, related_name="raters")
    kind = models.CharField(max_length=5, choices=Kind)
    name = models.CharField(max_length=200, blank=True)
    # A crowd platform's id for this person. `name` is then a pseudonym.
    identity = models.CharField(max_length=200, blank=True)
    model = models.ForeignKey(LanguageModel, models.RESTRICT, null=True, blank=True)
    simulated = models.BooleanField(default=False)
    excluded = models.BooleanField(default=False)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["study", "kind", "name"], name="rater_name")]


class Side(models.IntegerChoices):
    """Which of a pair's own responses was shown first."""

    UNKNOWN = 0, ""
    A = 1, "a"
    B = 2, "b"

    def translate(self, choice: int) -> int:
        """Turn a choice by position (A for first) into the pair's own a and b, or back."""
        return Choice.A + Choice.B - choice if self == Side.B and choice in _SIDED else choice


_SIDED = (Choice.A, Choice.B)


class LabelQuerySet(models.QuerySet["Label"]):
    def counted(self, study: Study) -> LabelQuerySet:
        """Ordinary labels on study items, from raters who are not excluded."""
        return self.filter(study=study).counting(study)

    def counting(self, study: Study) -> LabelQuerySet:
        """The same, among labels that are already known to be this study's."""
        # Both lists are short, so leaving them out is much quicker than joining the rest.
        return (
            self.filter(purpose=Label.Purpose.ORDINARY)
            .exclude(rater__in=study.raters.filter(excluded=True))
            .exclude(item__in=study.items.filter(ASIDE))
        )


class Label(models.Model):
    class Purpose(models.IntegerChoices):
        ORDINARY = 0, "ordinary"
        REPEAT = 1, "repeat"
        SURPLUS = 2, "surplus"
        # An expert's ruling on an item that was picked for being hard, and so is no random sample.
        ADJUDICATED = 3, "adjudicated"
        # A judge's label on a prompt that it was tuned on, and one that tests it for drift.
        TUNED_ON = 4, "tuned_on"
        RECHECK = 5, "recheck"

    study = models.ForeignKey(Study, models.CASCADE, related_name="labels", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="labels", db_index=False)
    criterion = models.ForeignKey(Criterion, models.RESTRICT, related_name="labels", db_index=False)
    rater = models.ForeignKey(Rater, models.RESTRICT, related_name="labels")
    shown_first = models.SmallIntegerField(choices=Side, default=Side.UNKNOWN)
    repeat = models.IntegerField(default=0)
    choice = models.SmallIntegerField()
    purpose = models.SmallIntegerField(choices=Purpose, default=Purpose.ORDINARY)
    score_a = models.FloatField(null=True)
    score_b = models.FloatField(null=True)
    seconds = models.FloatField(null=True)

    objects = LabelQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["item", "criterion", "rater", "shown_first", "repeat"], name="label_once"
            )
        ]
        indexes = [models.Index(fields=["study", "id"], name="label_paging")]

    @property
    def choice_name(self) -> str:
        return self.criterion.choice_names[self.choice]


class Edit(models.Model):
    """A mark that stored labels or items changed in place, which no count of them would show.
    Marks are only added, so making one waits for no lock."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="edits")


class Comment(models.Model):
    """An annotator's remark or a judge's reasoning, kept apart so that labels stay narrow."""

    label = models.OneToOneField(Label, models.CASCADE, primary_key=True, related_name="comment")
    text = models.TextField()
