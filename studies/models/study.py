"""A study and the questions that it asks."""

from enum import IntEnum
from typing import Any

from django.db import models
from django.urls import reverse

from studies.models.accounts import User


class Study(models.Model):
    slug = models.SlugField(max_length=80, unique=True)
    name = models.CharField(max_length=200)
    instructions = models.TextField(blank=True)
    # Prompts and responses are shown as written, and not as Markdown.
    plain_text = models.BooleanField(default=False)
    # People are scored against gold only if their own votes did not produce it.
    gold_is_independent = models.BooleanField(default=False)
    created = models.DateTimeField(auto_now_add=True)

    def get_absolute_url(self) -> str:
        return reverse("study", args=[self.slug])

    def has_simulated_raters(self) -> bool:
        return self.raters.filter(simulated=True).exists()


class Role(models.IntegerChoices):
    """Each role may do all that the smaller ones may."""

    VIEWER = 1, "viewer"
    EDITOR = 2, "editor"
    OWNER = 3, "owner"


class Membership(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.SmallIntegerField(choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "user"], name="one_role")]


class TeamLink(models.Model):
    """Lets one colleague join. Only the digest of its code is stored."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="team_links")
    role = models.SmallIntegerField(choices=Role)
    digest = models.CharField(max_length=64, unique=True)
    made_by = models.ForeignKey(User, models.CASCADE)
    expires = models.DateTimeField()


class RenamableQuerySet[Named: Renamable](models.QuerySet[Named]):
    def named(self, name: str) -> RenamableQuerySet[Named]:
        """Filter to the rows that have or once had `name`.

        SQLite has no lookup into a JSON list, and a study has few tasks and models.
        """
        return self.filter(pk__in=[row.pk for row in self if name in row.all_names])


class Renamable(models.Model):
    """Files may go on using any name that this has had."""

    name = models.CharField(max_length=200)
    # Digests use this one.
    first_name = models.CharField(max_length=200, editable=False)
    # The names that it had after the first and before the present one.
    former_names = models.JSONField(default=list, editable=False)

    objects = RenamableQuerySet.as_manager()

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.first_name = self.first_name or self.name
        if not self._state.adding and (stored := type(self).objects.filter(pk=self.pk).first()):
            self.former_names = [
                name for name in stored.all_names if name not in (self.first_name, self.name)
            ]
        super().save(*args, **kwargs)

    @property
    def all_names(self) -> list[str]:
        """Oldest first, without duplicates."""
        return list(dict.fromkeys([self.first_name, *self.former_names, self.name]))


class Task(Renamable):
    study = models.ForeignKey(Study, models.CASCADE, related_name="tasks")

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["study", "name"], name="task_name")]


class Choice(IntEnum):
    """Stored codes of a comparison. A grade or score is its index in `Criterion.categories`."""

    INVALID = -1
    A = 0
    TIE = 1
    B = 2
    BOTH_BAD = 3


class Criterion(models.Model):
    class Kind(models.TextChoices):
        PAIR = "pair", "Compare a pair"
        GRADE = "grade", "Grade one response in categories"
        SCORE = "score", "Score one response on a scale"

    study = models.ForeignKey(Study, models.CASCADE, related_name="criteria")
    name = models.CharField(max_length=200)
    kind = models.CharField(max_length=5, choices=Kind, default=Kind.PAIR)
    question = models.TextField()
    guideline = models.TextField(blank=True)
    ties = models.BooleanField(default=True)
    both_bad = models.BooleanField(default=False)
    # Grades, best first, or the points of a scale, lowest first.
    categories = models.JSONField(default=list, blank=True)
    # None chosen means every task, those added later included.
    tasks = models.ManyToManyField(Task, blank=True, related_name="criteria")
    # A retired criterion keeps its labels and is no longer asked.
    retired = models.BooleanField(default=False)
    position = models.IntegerField(default=0)

    class Meta:
        ordering = ["position", "id"]
        constraints = [models.UniqueConstraint(fields=["study", "name"], name="criterion_name")]

    @property
    def compares(self) -> bool:
        return self.kind == self.Kind.PAIR

    @property
    def choice_names(self) -> dict[int, str]:
        """Every code that a label on this criterion can hold, with its name in files."""
        if self.compares:
            return {choice.value: choice.name.lower() for choice in Choice}
        return {Choice.INVALID.value: "invalid", **dict(enumerate(self.categories))}

    @property
    def offered(self) -> list[int]:
        """The codes that annotators and judges may choose from."""
        if not self.compares:
            return list(range(len(self.categories)))
        return [Choice.A, *[Choice.TIE] * self.ties, Choice.B, *[Choice.BOTH_BAD] * self.both_bad]
