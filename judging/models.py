import time
from datetime import UTC, datetime

from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce

from studies.models import Criterion, Item, Prompt, Rater, Response, Side, Study

# Repeats from this number on test a judge for drift, and are no part of its verdicts.
FIRST_RECHECK = 100

# A worker renews its leases every few seconds, so a dead one's calls are free again this soon.
LEASE_SECONDS = 10.0


class Connection(models.Model):
    """Made by an administrator, so that a study's members can neither aim it nor read its key."""

    name = models.SlugField(max_length=80, unique=True)
    protocol = models.CharField(max_length=20)
    url = models.CharField(max_length=2000)
    api_version = models.CharField(max_length=20, blank=True)
    # The request field for a judge's token limit. Blank lets the protocol choose.
    token_limit_field = models.CharField(max_length=30, blank=True)
    key_env = models.CharField(max_length=200, blank=True)
    encrypted_key = models.TextField(blank=True)
    # What the server listed when it was last tested.
    served = models.JSONField(default=list)
    # By model: the most output tokens billed for one call, if its token limit does not cover
    # thinking.
    output_token_peaks = models.JSONField(default=dict)

    at_once = models.PositiveIntegerField(null=True)
    per_minute = models.PositiveIntegerField(null=True)
    # US dollars: the administrator's cap, and what is spent or may be by the calls in flight.
    cap = models.FloatField(null=True)
    committed = models.FloatField(default=0)
    # Unix times: until when the provider asked us to stay away, and the rate is used up.
    resting_until = models.FloatField(default=0)
    paced_until = models.FloatField(default=0)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def has_key(self) -> bool:
        return bool(self.key_env or self.encrypted_key)


class Judge(models.Model):
    """One version of a judge, or of a model that writes responses. How it asks never changes."""

    class Mode(models.TextChoices):
        PAIRWISE = "pairwise", "Compare each pair, in both orders"
        SCORE = "score", "Score each response of a pair alone"
        GRADE = "grade", "Grade single responses"
        GENERATE = "generate", "Write responses"
        RULE = "rule", "A rule that needs no model"
        PANEL = "panel", "A panel of other judges"

    study = models.ForeignKey(Study, models.CASCADE, related_name="judges")
    name = models.CharField(max_length=150)
    version = models.PositiveIntegerField()
    mode = models.CharField(max_length=10, choices=Mode)
    # A writer has none.
    rater = models.OneToOneField(Rater, models.RESTRICT, null=True, related_name="judge")
    rule = models.CharField(max_length=20, blank=True)
    members = models.JSONField(default=list)  # raters' names

    connection = models.ForeignKey(Connection, models.PROTECT, null=True, related_name="judges")
    model = models.CharField(max_length=200, blank=True)
    template = models.TextField(blank=True)
    # The study's instructions as they stood at this version's first run.
    instructions = models.TextField(blank=True)
    # In place of the study's, for a judge that came from elsewhere.
    fixed_instructions = models.TextField(null=True)  # noqa: DJ001
    # What tuning added: by criterion's name, a text that follows its guideline.
    advice = models.JSONField(default=dict)
    # The clusters of the prompts that it was tuned on, as text, which JSON cannot round.
    tuned_on = models.JSONField(default=list)
    # A version that tuning tried. The judge's bare name does not stand for it.
    candidate = models.BooleanField(default=False)
    reply_format = models.CharField(max_length=20, blank=True)
    # In place of `reply_format`, for reading replies that did not come as they were asked for.
    read_as = models.CharField(max_length=20, blank=True)
    reasons = models.BooleanField(default=True)
    together = models.BooleanField(default=False)
    references = models.BooleanField(default=True)
    ask_again = models.BooleanField(default=False)
    top_score = models.PositiveSmallIntegerField(default=10)
    max_tokens = models.PositiveIntegerField(null=True)
    temperature = models.FloatField(null=True)
    parameters = models.JSONField(default=dict)
    # US dollars per million tokens.
    price_in = models.FloatField(null=True)
    price_out = models.FloatField(null=True)

    class Meta:
        ordering = ["name", "version"]
        constraints = [
            models.UniqueConstraint(fields=["study", "name", "version"], name="judge_version")
        ]

    @property
    def title(self) -> str:
        return self.name if self.version == 1 else f"{self.name}@{self.version}"

    def cost(self, tokens_in: int | None, tokens_out: int | None) -> float | None:
        if self.price_in is None or self.price_out is None or None in (tokens_in, tokens_out):
            return None
        return ((tokens_in or 0) * self.price_in + (tokens_out or 0) * self.price_out) / 1e6


class Budget(models.Model):
    """Shared by the runs that were started together."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="+")
    limit = models.FloatField()
    # Spent, plus the most that the calls in flight can cost.
    committed = models.FloatField(default=0)


class Run(models.Model):
    """One judge's way through a study."""

    class State(models.TextChoices):
        RUNNING = "running"
        PAUSED = "paused"
        DONE = "done"
        CANCELLED = "cancelled"

    UNFINISHED = ("running", "paused")

    judge = models.ForeignKey(Judge, models.CASCADE, related_name="runs")
    state = models.CharField(max_length=10, choices=State, default=State.RUNNING)
    # Why it paused, if nobody asked it to.
    message = models.TextField(blank=True)
    scope = models.JSONField(default=dict)
    # It starts again, on the same budget, whenever items arrive.
    follows = models.BooleanField(default=False)
    concurrency = models.PositiveIntegerField()
    budget = models.ForeignKey(Budget, models.PROTECT, null=True, related_name="runs")
    waived = models.BooleanField(default=False)
    # It is one step of a tuning, whose budget is not for other runs to spend or raise.
    for_tuning = models.BooleanField(default=False)
    # Unix times: when it was last started, and when a worker last attended to it.
    started = models.FloatField(default=time.time)
    heartbeat = models.FloatField(default=0)
    settled_at_start = models.IntegerField(default=0)
    # It only asks again the calls whose replies were invalid, and plans none of its own.
    is_retry = models.BooleanField(default=False)
    # It was paused by its budget or its connection's cap.
    paused_at_limit = models.BooleanField(default=False)
    # Both include calls that were since cancelled or moved to a later run. Where they are null,
    # as in a run stored before they existed, its remaining calls are all that is known.
    call_count = models.IntegerField(null=True)
    spent = models.FloatField(null=True)
    # The state of its circuit breaker, since the last reply. See `judging.breaker`.
    failure_count = models.IntegerField(default=0)
    failure_message = models.TextField(blank=True)
    failed_test_count = models.IntegerField(default=0)
    next_test_time = models.FloatField(default=0)

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(
                fields=["judge"], condition=Q(state__in=["running", "paused"]), name="one_run"
            )
        ]

    @property
    def started_on(self) -> datetime:
        return datetime.fromtimestamp(self.started, UTC)

    @property
    def is_drift_check(self) -> bool:
        return self.scope.get("first_repeat", 0) >= FIRST_RECHECK

    @property
    def is_auxiliary(self) -> bool:
        """Whether it serves a drift check or a tuning, and not the judge's own verdicts."""
        return self.for_tuning or self.is_drift_check

    @property
    def is_empty(self) -> bool:
        """Whether it has ended without calls or spending, and follows no new items."""
        is_done = self.state == self.State.DONE
        return is_done and self.call_count == 0 and not self.spent and not self.follows

    def get_current_launch(self) -> models.QuerySet[Run]:
        """Return its row, unless it has been started again since this instance was loaded."""
        return Run.objects.filter(pk=self.pk, started=self.started)

    @property
    def is_unattended(self) -> bool:
        quiet = time.time() - max(self.started, self.heartbeat)
        return self.state == self.State.RUNNING and quiet > 2 * LEASE_SECONDS


class Call(models.Model):
    """One request to a model. It is made at least once, and its result is stored exactly once."""

    class State(models.IntegerChoices):
        PENDING = 0
        LEASED = 1
        ANSWERED = 2
        FAILED = 3

    run = models.ForeignKey(Run, models.CASCADE, related_name="calls", db_index=False)
    judge = models.ForeignKey(Judge, models.CASCADE, related_name="calls", db_index=False)
    # It is about one of these three: an item, a response to score, or a prompt to answer.
    item = models.ForeignKey(Item, models.CASCADE, null=True, related_name="calls")
    response = models.ForeignKey(Response, models.CASCADE, null=True, related_name="+")
    prompt = models.ForeignKey(Prompt, models.CASCADE, null=True, related_name="+")
    criterion = models.ForeignKey(
        Criterion, models.CASCADE, null=True, related_name="+", db_index=False
    )
    # The names of the further criteria that the same request asks.
    also = models.JSONField(default=list)
    shown_first = models.SmallIntegerField(choices=Side)
    repeat = models.SmallIntegerField(default=0)
    state = models.SmallIntegerField(choices=State, default=State.PENDING)
    # Unix time: a pending call may not be sent before it, a lease lapses at it, an answer came at
    # it.
    due = models.FloatField(default=0)
    token = models.BigIntegerField(default=0)
    attempts = models.SmallIntegerField(default=0)
    # The provider's whole response bodies. The first is filled if the judge had to be asked again.
    first_reply = models.TextField(blank=True)
    reply = models.TextField(blank=True)
    # It stays set, with `reply`, while the call is being asked again.
    invalid = models.BooleanField(default=False)
    invalid_cause = models.CharField(max_length=30, blank=True)
    error = models.TextField(blank=True)
    tokens_in = models.IntegerField(null=True)
    tokens_out = models.IntegerField(null=True)
    # Where the provider did not say, the most that it can have been.
    cost = models.FloatField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                "judge",
                Coalesce("item", "response", "prompt", output_field=models.BigIntegerField()),
                Coalesce("criterion", 0, output_field=models.BigIntegerField()),
                "shown_first",
                "repeat",
                name="call_once",
            )
        ]
        indexes = [models.Index(fields=["run", "state", "id"], name="call_queue")]


class Score(models.Model):
    """Of one response alone. The verdicts of all its pairs are derived from it."""

    judge = models.ForeignKey(Judge, models.CASCADE, related_name="scores", db_index=False)
    response = models.ForeignKey(Response, models.CASCADE, related_name="+", db_index=False)
    criterion = models.ForeignKey(Criterion, models.RESTRICT, related_name="scores", db_index=False)
    repeat = models.SmallIntegerField()
    value = models.FloatField(null=True)  # null if the reply gave none
    reasoning = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["response", "judge", "criterion", "repeat"], name="score_once"
            )
        ]
