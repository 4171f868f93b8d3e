"""Which items and labels a page, an export or an API call is about."""

import re
from dataclasses import dataclass
from typing import Any

from django.db.models import Exists, F, Func, OuterRef, Q, QuerySet, TextField, Value
from django.db.models.expressions import BaseExpression

from studies.errors import Refusal
from studies.models import Item, Label, Rater, Study
from studies.models.items import ASIDE

_MAX_LISTED_NAMES = 20
STATES = {
    "unlabelled": "No labels",
    "people": "Labelled by people",
    "no-people": "Not labelled by people",
    "judged": "Labelled by a judge",
    "not-judged": "Not labelled by a judge",
    "split": "People disagree",
}


class _MetadataText(Func):
    """One key's value as text. Django's own lookup would take the key "2024" for an index."""

    template, arg_joiner = "(%(expressions)s)", " ->> "
    output_field = TextField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template = (
            "(SELECT CASE WHEN type IN ('true', 'false') THEN type ELSE CAST(value AS TEXT) END"
            " FROM json_each(%(expressions)s)"
        )
        return self.as_sql(compiler, connection, template=template, arg_joiner=") WHERE key = ")


@dataclass(frozen=True)
class Filters:
    task: str = ""
    model: str = ""
    pair: str = ""
    metadata: str = ""  # as key=value
    search: str = ""
    state: str = ""
    criterion: str = ""
    rater: str = ""
    rater_kind: str = ""
    # Also blind repeats, surplus answers, excluded raters, and practice and check items.
    everything: bool = False
    # Crowd platforms' worker ids beside the pseudonyms. Only owners may ask.
    identities: bool = False
    # Preference data as lists of messages, even if every prompt has a single turn.
    conversational: bool = False
    # Also a judge's labels on the prompts that it was tuned on.
    tuned_on: bool = False

    @property
    def narrows_items(self) -> bool:
        return any((self.task, self.model, self.pair, self.metadata, self.search, self.state))

    def items(self, study: Study) -> QuerySet[Item]:
        """With a filter on labels, the items that have such a label."""
        items = self.select_items(study)
        if self.criterion or self.rater or self.rater_kind:
            items = items.filter(Exists(self.any_labels(study).filter(item=OuterRef("pk"))))
        return items

    def labels(self, study: Study) -> QuerySet[Label]:
        labels = self.any_labels(study).filter(study=study)
        return labels.filter(item__in=self.select_items(study)) if self.narrows_items else labels

    def check_metadata_key(self, study: Study) -> None:
        """Refuse a filter on a key that no item has, which is most likely mistyped."""
        if not self.metadata:
            return
        key, _ = self._split_metadata()
        items = study.items.alias(value=_MetadataText(F("metadata"), Value(key)))
        if not items.filter(value__isnull=False).exists():
            samples = study.items.exclude(metadata={}).values_list("metadata", flat=True)[:1000]
            known_keys = sorted({name for metadata in samples for name in metadata} - {key})
            raise Refusal(
                f"No item has the metadata key {key!r}. The keys are: {_list_names(known_keys)}."
            )

    def _split_metadata(self) -> tuple[str, str]:
        key, equals, value = map(str.strip, self.metadata.partition("="))
        if not equals:
            raise Refusal(f"Write a filter on metadata as key=value, not as {self.metadata!r}.")
        return key, value

    def select_items(self, study: Study) -> QuerySet[Item]:
        """Apply the filters on items, and ignore those on labels."""
        items = (
            study.items.all()
            if self.everything
            else study.items.exclude(purpose=Item.Purpose.PROBE)
        )
        if self.task:
            items = items.filter(task__in=_named(study.tasks.all(), self.task, "task"))
        if self.model:
            models = _named(study.language_models.all(), self.model, "model")
            items = items.filter(Q(a__model__in=models) | Q(b__model__in=models))
        if self.pair:
            if not study.items.filter(key=self.pair).exists():
                raise Refusal(f"This study has no pair or item with the id {self.pair!r}.")
            items = items.filter(key=self.pair)
        if self.metadata:
            key, value = self._split_metadata()
            items = items.alias(held=_MetadataText(F("metadata"), Value(key))).filter(held=value)
        if self.search:
            texts = ("key", "prompt__text", "prompt__preference", "a__text", "b__text")
            found = Q(pk=0)
            # SQLite's LIKE knows the cases of ASCII letters only.
            lookup, sought = (
                ("icontains", self.search)
                if self.search.isascii()
                else ("iregex", re.escape(self.search))
            )
            for text in texts:
                found |= Q(**{f"{text}__{lookup}": sought})
            items = items.filter(found)
        return items.filter(_in_state(self.state)) if self.state else items

    def any_labels(self, study: Study) -> QuerySet[Label]:
        """To be narrowed to some of the study's items, whose index the database then uses."""
        labels = Label.objects.all() if self.everything else Label.objects.counting(study)
        if self.tuned_on and not self.everything:
            labels |= Label.objects.filter(
                purpose=Label.Purpose.TUNED_ON,
                rater__in=study.raters.filter(excluded=False),
            ).exclude(item__in=study.items.filter(ASIDE))
        if self.criterion:
            criteria = _named(study.criteria.all(), self.criterion, "criterion")
            labels = labels.filter(criterion__in=criteria)
        if self.rater:
            labels = labels.filter(rater__in=_named(study.raters.all(), self.rater, "rater"))
        if self.rater_kind:
            labels = labels.filter(rater__in=study.raters.filter(kind=self.rater_kind))
        return labels


def _in_state(state: str) -> BaseExpression:
    # Without the study in it, so that the database starts from the item's index.
    labels = Label.objects.filter(purpose=Label.Purpose.ORDINARY, rater__excluded=False)
    people = labels.filter(rater__kind=Rater.Kind.HUMAN)
    own = Q(item=OuterRef("pk"))
    judged = Exists(labels.filter(own, rater__kind=Rater.Kind.JUDGE))
    other = people.filter(item=OuterRef("item"), criterion=OuterRef("criterion"))
    return {
        "unlabelled": ~Exists(labels.filter(own)),
        "people": Exists(people.filter(own)),
        "no-people": ~Exists(people.filter(own)),
        "judged": judged,
        "not-judged": ~judged,
        "split": Exists(people.filter(own, Exists(other.filter(choice__gt=OuterRef("choice"))))),
    }[state]


def _named(candidates: QuerySet, name: str, what: str) -> list[int]:
    """A misspelt name is refused: an empty export would pass for a study without labels."""
    if found := list(candidates.filter(name=name).values_list("id", flat=True)):
        return found
    names = list(candidates.exclude(name="").values_list("name", flat=True))
    raise Refusal(f"This study has no {what} called {name!r}. It has: {_list_names(names)}.")


def _list_names(names: list[str]) -> str:
    listed = ", ".join(names[:_MAX_LISTED_NAMES]) or "none"
    unlisted_count = len(names) - _MAX_LISTED_NAMES
    return f"{listed} and {unlisted_count:,} more" if unlisted_count > 0 else listed
