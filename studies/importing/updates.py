"""What further rows say about the metadata and purpose of items that already exist.

An import's own items are updated at once. Changes to the study's earlier items are held until
`publish`, because the journal can undo only insertions.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any, NamedTuple

import orjson
from django.db.models import Max

from studies import bulk
from studies.formats.rows import BadInput, quoted
from studies.importing.options import ImportRefused, Problem, Summary
from studies.labels import note_edit
from studies.models import Item, Label, Rater, Response, Study
from studies.plurals import format_count
from studies.slices import give_way

type Metadata = dict[str, Any]

_BATCH_SIZE = 2_000
# A key that differs between the votes on this share of the items with several votes describes
# votes, and is left out of all items. If fewer items than this share have several votes, their rows
# may be stray duplicates.
_PER_VOTE_SHARE = 0.05


@dataclass(slots=True)
class Mention:
    """A row that describes an existing item."""

    row: int | None
    key: str
    metadata: Metadata
    purpose: str  # empty if the row gives none
    is_first: bool  # of this import's rows for the item
    has_labels: bool


class ResponseMention(NamedTuple):
    """A row that describes an existing response that is to be paired."""

    digest: int
    metadata: Metadata
    is_first: bool


@dataclass(slots=True)
class _ItemState:
    pk: int
    stored_metadata: Metadata
    stored_purpose: str
    metadata: Metadata
    purpose: str
    # The file and row that changed the purpose.
    origin: tuple[str, int | None] = ("", None)

    @property
    def is_changed(self) -> bool:
        return self.metadata != self.stored_metadata or self.purpose != self.stored_purpose


def merge_response_metadata(a: Metadata, b: Metadata) -> Metadata:
    """Return a pair's metadata: what its responses share, and the rest prefixed by side."""
    shared = {key: value for key, value in a.items() if key in b and b[key] == value}
    return shared | {
        f"{side}_{key}": value
        for side, metadata in (("a", a), ("b", b))
        for key, value in metadata.items()
        if key not in shared
    }


def _is_same(stored: Any, given: Any) -> bool:
    """CSV has no types, so the text "3" does not replace the number 3."""
    return stored == given or orjson.dumps(stored).strip(b'"') == orjson.dumps(given).strip(b'"')


class ItemUpdates:
    def __init__(
        self, study: Study, summary: Summary, complain: Callable[[BadInput], None]
    ) -> None:
        self._study, self._summary, self._complain = study, summary, complain
        self._last_stored_id = study.items.aggregate(last=Max("id", default=0))["last"]
        self.file_name = ""
        # The items that came with labels and metadata in the same row.
        self.labelled_keys: set[str] = set()
        self._multi_vote_keys: set[str] = set()
        self._changed: dict[str, _ItemState] = {}
        self._responses: dict[int, Metadata] = {}
        # By metadata key, the items whose labelled rows disagree on it.
        self._per_vote: dict[str, set[str]] = defaultdict(set)
        # The metadata keys on which unlabelled rows of one item or response disagree.
        self._overruled: set[str] = set()

    def compare_items(self, mentions: Sequence[Mention]) -> None:
        states = self._load_states({mention.key for mention in mentions})
        for mention in mentions:
            state = states[mention.key]
            if mention.has_labels and not mention.is_first:
                self._multi_vote_keys.add(mention.key)
            if mention.metadata != state.metadata:
                self._compare_metadata(state, mention)
            if mention.purpose not in ("", state.purpose):
                self._change_purpose(state, mention)
        self._keep_changes(states)

    def compare_responses(
        self, mentions: Sequence[ResponseMention], ids_by_digest: Mapping[int, int]
    ) -> None:
        ids = [ids_by_digest[mention.digest] for mention in mentions]
        stored = dict(Response.objects.filter(bulk.among("id", ids)).values_list("id", "metadata"))
        for pk, (_, given, is_first) in zip(ids, mentions, strict=True):
            current = self._responses.get(pk, stored[pk])
            for name, value in given.items():
                if name in current and _is_same(current[name], value):
                    continue
                if is_first or name not in current:
                    current = self._responses[pk] = current | {name: value}
                else:
                    self._overruled.add(name)

    def _load_states(self, keys: Iterable[str]) -> dict[str, _ItemState]:
        items = self._study.items.filter(bulk.among("key", keys))
        rows = bulk.fetch(items.values_list("key", "id", "metadata", "purpose"))
        states = {}
        for key, pk, encoded_metadata, purpose in rows:
            metadata = orjson.loads(encoded_metadata)
            state = _ItemState(pk, metadata, purpose, metadata.copy(), purpose)
            states[key] = self._changed.get(key, state)
        return states

    def _keep_changes(self, states: Mapping[str, _ItemState]) -> None:
        own_rows = []
        for key, state in states.items():
            if not state.is_changed:
                self._changed.pop(key, None)
            elif state.pk <= self._last_stored_id or key in self._changed:
                self._changed[key] = state
            else:
                own_rows.append(state)
        _write_items(own_rows)

    def _compare_metadata(self, state: _ItemState, mention: Mention) -> None:
        for name, value in mention.metadata.items():
            if name in state.metadata and _is_same(state.metadata[name], value):
                continue
            if mention.is_first or name not in state.metadata:
                state.metadata[name] = value
            elif mention.has_labels:
                self._per_vote[name].add(mention.key)
            else:
                self._overruled.add(name)

    def _change_purpose(self, state: _ItemState, mention: Mention) -> None:
        if not mention.is_first:
            cause = (
                f"an earlier row leaves {mention.key!r} a {state.purpose} item, and this row makes "
                f"it a {mention.purpose} item. Give all of its rows the same item_purpose"
            )
        elif Item.Purpose.PROBE in (state.purpose, mention.purpose):
            cause = (
                f"{mention.key!r} is a {state.purpose} item, and no item can become a probe or "
                "stop being one. Leave its item_purpose empty"
            )
        else:
            state.purpose, state.origin = mention.purpose, (self.file_name, mention.row)
            return
        self._complain(BadInput(cause, column="item_purpose", row=mention.row))

    def settle(self, has_anonymous_votes: bool) -> None:
        """Call once all rows are read and paired."""
        multi_vote_count = len(self._multi_vote_keys)
        has_many_votes = multi_vote_count >= _PER_VOTE_SHARE * len(self.labelled_keys)
        for name, keys in sorted(self._per_vote.items()):
            is_per_vote = has_many_votes and len(keys) >= _PER_VOTE_SHARE * multi_vote_count
            self._discard_metadata(name, self.labelled_keys if is_per_vote else keys)
            note = (
                f"{quoted(name)} differs between the votes on {format_count(len(keys), 'item')}, "
                f"so it is not kept as metadata{'' if is_per_vote else ' there'}."
            )
            if has_anonymous_votes:
                note += f" If it names the rater, map it (--column rater={name})."
            self._summary.inferred.append(note)
        self._summary.inferred += (
            f"Repeated rows differ in {quoted(name)}. The first row's value was used."
            for name in sorted(self._overruled)
        )
        self._propagate_response_metadata()
        # A new pair is among the changes if one of its responses was stored before.
        self._summary.updated_items = sum(
            state.pk <= self._last_stored_id for state in self._changed.values()
        )

    def _discard_metadata(self, name: str, keys: Iterable[str]) -> None:
        for batch in batched(keys, _BATCH_SIZE, strict=False):
            give_way()
            states = self._load_states(batch)
            for state in states.values():
                if state.pk <= self._last_stored_id and name in state.stored_metadata:
                    state.metadata[name] = state.stored_metadata[name]
                else:
                    state.metadata.pop(name, None)
            self._keep_changes(states)

    def _propagate_response_metadata(self) -> None:
        """Items that were made by pairing hold a copy of their responses' metadata."""
        for batch in batched(self._responses, _BATCH_SIZE, strict=False):
            give_way()
            items = Item.objects.filter(bulk.among("a", batch) | bulk.among("b", batch))
            rows = list(items.values_list("key", "a", "b", "a__metadata", "b__metadata"))
            for row_batch in batched(rows, _BATCH_SIZE, strict=False):
                states = self._load_states([row[0] for row in row_batch])
                for key, a_id, b_id, a_stored, b_stored in row_batch:
                    if b_id is None:
                        b_id, b_stored = a_id, a_stored
                    state = states[key]
                    for name in merge_response_metadata(a_stored, b_stored):
                        state.metadata.pop(name, None)
                    state.metadata |= merge_response_metadata(
                        self._responses.get(a_id, a_stored), self._responses.get(b_id, b_stored)
                    )
                self._changed |= {key: state for key, state in states.items() if state.is_changed}

    def publish(self) -> None:
        """Call in the last slice, when no annotator can add a label that the check would miss."""
        if problems := list(self._find_purpose_conflicts()):
            raise ImportRefused(problems)
        _write_items(self._changed.values())
        if self._responses:
            rows = [(metadata, pk) for pk, metadata in self._responses.items()]
            bulk.update(Response, ["metadata"], rows)
        if self._changed:
            note_edit(self._study.pk)

    def _find_purpose_conflicts(self) -> Iterator[Problem]:
        """People's labels count only on study items, so those items cannot join or leave them."""
        moving = {
            state.pk: (key, state)
            for key, state in self._changed.items()
            if (state.purpose == Item.Purpose.STUDY) != (state.stored_purpose == Item.Purpose.STUDY)
        }
        if not moving:
            return
        labels = Label.objects.filter(bulk.among("item", moving), rater__kind=Rater.Kind.HUMAN)
        for pk in labels.values_list("item", flat=True).distinct():
            key, state = moving[pk]
            cause = (
                f"people have labelled {key!r}, and making it a {state.purpose} item would change "
                "whether their labels count. Leave its item_purpose empty, or import a copy under "
                "a new id"
            )
            yield Problem(*state.origin, "item_purpose", cause)


def _write_items(states: Iterable[_ItemState]) -> None:
    rows = [(state.metadata, state.purpose, state.pk) for state in states]
    for batch in batched(rows, _BATCH_SIZE, strict=False):
        bulk.update(Item, ["metadata", "purpose"], batch)
