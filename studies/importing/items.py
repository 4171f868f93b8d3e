"""Stores items in batches, sharing the prompts and responses that they have in common."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import orjson
from django.db.models import Manager, Model
from xxhash import xxh3_64_intdigest

from studies import bulk
from studies.formats.inference import mirror_name
from studies.formats.rows import BadInput
from studies.importing.options import Summary
from studies.importing.records import ItemRecord, LabelRecord
from studies.importing.updates import ItemUpdates, Mention, Metadata, ResponseMention
from studies.models import Item, Prompt, Response, Study
from studies.slices import stretches

_DEFAULT_TASK = "general"
_DEFAULT_PURPOSE = Item.Purpose.STUDY.value
_BATCH_ROWS, _BATCH_CHARACTERS = 2_000, 8_000_000
ITEM_COLUMNS = (
    *("study_id", "key", "task_id", "prompt_id", "a_id", "b_id"),
    *("cluster", "digest", "purpose", "metadata"),
)


def fingerprint(*parts: Any) -> int:
    """A signed 64-bit hash, which is what a database integer holds."""
    return xxh3_64_intdigest(orjson.dumps(parts)) - 2**63


def content_key(digest: int) -> str:
    """The id of an item that came without one. It is the same on every import."""
    return f"{digest + 2**63:016x}"


def cluster_of(prompt: str, history: list[dict[str, str]], item_digest: int) -> int:
    opening = next((turn["content"] for turn in history if turn["role"] == "user"), prompt)
    # With no prompt there is nothing to say that two items are related.
    return fingerprint(opening.strip()) if opening.strip() else item_digest


def _json(value: Any) -> str:
    return orjson.dumps(value).decode()


@dataclass(slots=True)
class _Waiting:
    row: int | None  # None for a response that is to be paired, and is no item itself
    record: ItemRecord
    digest: int
    prompt: int
    responses: list[int]
    labels: Sequence[LabelRecord]
    has_row_id: bool

    @property
    def swapped_digest(self) -> int | None:
        """The digest of the same pair with its sides swapped. None if it must not match that pair.

        A file of labels could mean either order of a pair with its own id, so such a pair is
        matched in reverse only for the labels in its row.
        """
        is_reversible = self.has_row_id or self.labels or not self.record.key
        if is_reversible and len(self.responses) == 2:
            return fingerprint(*reversed(self.responses))
        return None


def _mirror_metadata(metadata: Metadata) -> Metadata:
    """Exchange the values of keys that come one for each side, such as a_length and b_length."""
    return {name: metadata.get(mirror_name(name), value) for name, value in metadata.items()}


def _list_keys(entry: _Waiting) -> list[str]:
    """Return the row's id, or else the keys that its texts give in each order."""
    if entry.record.key:
        return [entry.record.key]
    digests = (entry.digest, entry.swapped_digest)
    return [content_key(digest) for digest in digests if digest is not None]


class _Named(dict[str, tuple[int | None, str]]):
    """The id and first name of each task or model, made as needed.

    Digests use the first name, so that a rename turns neither the original file nor a new export
    into a conflict.
    """

    def __init__(self, stored: Manager) -> None:
        rows = list(stored.all())
        super().__init__({name: (row.pk, row.first_name) for row in rows for name in row.all_names})
        self.update({row.name: (row.pk, row.first_name) for row in rows})
        self._stored = stored
        self[""] = (None, "")

    def __missing__(self, name: str) -> tuple[int, str]:
        self[name] = made = (self._stored.create(name=name).pk, name)
        return made


class ItemWriter:
    def __init__(
        self,
        study: Study,
        summary: Summary,
        complain: Callable[[BadInput], None],
        add_labels: Callable[[Iterable[LabelRecord]], None],
    ) -> None:
        """`add_labels` gets each row's labels once it is known which item they belong to."""
        self._study, self._summary, self._complain = study, summary, complain
        self._add_labels = add_labels
        self.updates = ItemUpdates(study, summary, complain)
        # Counts of rows that joined an item under another id, or with their sides swapped.
        self.row_id_count = self.swapped_count = 0
        self._had_any = study.tasks.exists()
        self._tasks = _Named(study.tasks)
        self._models = _Named(study.language_models)
        self._to_pair: dict[int, None] = {}
        self._waiting: list[_Waiting] = []
        self._characters = 0
        # What this import has met, by digest or key. Stored rows join as they are needed.
        self._prompts: dict[int, int] = {}
        self._responses: dict[int, int] = {}
        self._items: dict[str, int] = {}
        # The keys of stored items that no row of this import has described yet.
        self._unmentioned_keys: set[str] = set()
        # The digests of responses to pair, and of prompts alone, that a row has described.
        self._mentioned_digests: set[int] = set()
        # For rows with row ids: by digest, the item's key and who cast its first vote on what.
        self._by_content: dict[int, tuple[str, tuple | None]] = {}
        self._content_prompts: set[int] = set()

    def add_response(self, record: ItemRecord) -> None:
        if record.key:
            record.metadata["source_id"] = record.key
        if self._had_any and not record.task:
            asked = fingerprint(record.prompt, record.history, record.preference, record.references)
            record.task = self._task_of_prompt.get(asked, "")
        self.add(None, record)

    @cached_property
    def _task_of_prompt(self) -> dict[int, str]:
        """A response that names no task joins its stored prompt, unless several tasks have that."""
        stored = Prompt.objects.filter(task__study=self._study).values_list(
            "task__name", "text", "history", "preference", "references"
        )
        found: dict[int, str] = {}
        for stretch in stretches(stored):
            for task, *parts in stretch.iterator():
                asked = fingerprint(*parts)
                found[asked] = "" if asked in found else task
        return found

    def prompts_to_pair(self) -> list[int]:
        return [self._prompts[digest] for digest in self._to_pair]

    def add(
        self,
        row: int | None,
        record: ItemRecord,
        labels: Sequence[LabelRecord] = (),
        has_row_id: bool = False,
    ) -> None:
        """Queue an item with the labels in its row."""
        record.task = record.task or _DEFAULT_TASK
        task = self._tasks[record.task][1]
        prompt = fingerprint(
            task, record.prompt, record.history, record.preference, record.references
        )
        responses = []
        for text, model, history in record.responses:
            responses.append(fingerprint(prompt, text, self._models[model][1], history))
            self._characters += len(text)
        if responses and row is None:
            self._to_pair[prompt] = None
        digest = fingerprint(*responses)
        self._waiting.append(_Waiting(row, record, digest, prompt, responses, labels, has_row_id))
        self._characters += len(record.prompt)
        if len(self._waiting) >= _BATCH_ROWS or self._characters >= _BATCH_CHARACTERS:
            self.flush()

    def flush(self) -> None:
        waiting, self._waiting, self._characters = self._waiting, [], 0
        if not waiting:
            return
        if self._had_any:
            self._load_stored(waiting)
        mentions: list[Mention] = []
        new = [entry for entry in waiting if entry.row is not None and self._place(entry, mentions)]
        unpaired = [entry for entry in waiting if entry.row is None]
        first_rows, response_mentions = self._merge_unpaired(unpaired)
        self._store_texts(new + first_rows)
        bulk.insert(Item, ITEM_COLUMNS, map(self._item_row, new))
        self._summary.items += len(new)
        if mentions:
            self.updates.compare_items(mentions)
        if response_mentions:
            self.updates.compare_responses(response_mentions, self._responses)

    def _load_stored(self, waiting: list[_Waiting]) -> None:
        keys = {key for entry in waiting if entry.row is not None for key in _list_keys(entry)}
        stored = self._study.items.filter(bulk.among("key", keys - self._items.keys()))
        items = dict(bulk.fetch(stored.values_list("key", "digest")))
        self._items.update(items)
        self._unmentioned_keys.update(items)
        digests = {
            entry.prompt for entry in waiting if entry.has_row_id or entry.record.key not in items
        }
        prompts = Prompt.objects.filter(
            bulk.among("digest", digests - self._prompts.keys()), task__study=self._study
        )
        found = dict(prompts.values_list("digest", "id"))
        self._prompts.update(found)
        responses = Response.objects.filter(bulk.among("prompt", found.values()))
        self._responses.update(responses.values_list("digest", "id"))
        self._load_by_content({entry.prompt for entry in waiting if entry.has_row_id})

    def _load_by_content(self, prompt_digests: set[int]) -> None:
        """Index the stored items of these prompts by digest, for rows whose ids name no item."""
        prompt_digests -= self._content_prompts
        self._content_prompts |= prompt_digests
        prompt_ids = [self._prompts[digest] for digest in prompt_digests if digest in self._prompts]
        stored = Item.objects.filter(prompt__in=prompt_ids).exclude(purpose=Item.Purpose.PROBE)
        for key, digest in stored.order_by("id").values_list("key", "digest"):
            self._by_content.setdefault(digest, (key, None))
            if key not in self._items:
                self._items[key] = digest
                self._unmentioned_keys.add(key)

    def _find_key(self, entry: _Waiting) -> str:
        """Return the key of the item that this row describes, which may be new."""
        key, *swapped_keys = _list_keys(entry)
        if key in self._items:
            return key
        if not entry.has_row_id:
            return next((other for other in swapped_keys if other in self._items), key)
        voter = (entry.labels[0].rater, entry.labels[0].criterion) if entry.labels else None
        digest = entry.swapped_digest if entry.swapped_digest in self._by_content else entry.digest
        first_key, first_voter = self._by_content.setdefault(digest, (key, voter))
        # Two samples of one model can be equal. Graded by the same rater, they stay two items.
        if first_key == key or (len(entry.responses) == 1 and voter == first_voter):
            return key
        self.row_id_count += 1
        return first_key

    def _place(self, entry: _Waiting, mentions: list[Mention]) -> bool:
        """Assign a row and its labels to an item, and return whether the item is new. What the row
        says of an existing item is appended to `mentions`."""
        record = entry.record
        key = record.key if record.key and not entry.has_row_id else self._find_key(entry)
        has_other_key, labels = key != record.key, entry.labels
        is_new, is_stored = key not in self._items, key in self._unmentioned_keys
        digest = self._items.setdefault(key, entry.digest)
        is_swapped = digest != entry.digest
        if is_swapped and digest != entry.swapped_digest:
            where = "in the study" if is_stored else "in this import or the study"
            cause = (
                f"{key!r} is already {where} with a different task, prompt, response or model. "
                "Nothing is overwritten; give the new one its own id"
            )
            self._complain(BadInput(cause, row=entry.row))
            return False
        record.key = key
        self.swapped_count += is_swapped
        if labels:
            if has_other_key or is_swapped:
                labels = [label._replace(item=key, is_swapped=is_swapped) for label in labels]
            self._add_labels(labels)
            if record.metadata:
                self.updates.labelled_keys.add(key)
        if is_new:
            return True
        if is_stored:
            self._unmentioned_keys.remove(key)
            self._summary.known_items += 1
        elif not entry.labels:
            self._summary.merged_rows += 1
        if record.metadata or record.purpose:
            metadata = _mirror_metadata(record.metadata) if is_swapped else record.metadata
            mentions.append(
                Mention(entry.row, key, metadata, record.purpose, is_stored, bool(entry.labels))
            )
        return False

    def _merge_unpaired(
        self, unpaired: list[_Waiting]
    ) -> tuple[list[_Waiting], list[ResponseMention]]:
        """Return the first row of each response or prompt, and the metadata of known responses."""
        first_rows, mentions = [], []
        for entry in unpaired:
            digest = entry.responses[0] if entry.responses else entry.prompt
            is_first = digest not in self._mentioned_digests
            self._mentioned_digests.add(digest)
            if is_first:
                first_rows.append(entry)
                self._summary.prompts += not entry.responses
            else:
                self._summary.merged_rows += 1
            is_known = not is_first or digest in self._responses
            if is_known and entry.responses and entry.record.metadata:
                mentions.append(ResponseMention(digest, entry.record.metadata, is_first))
        return first_rows, mentions

    def _store_texts(self, new: list[_Waiting]) -> None:
        prompts = {one.prompt: one.record for one in new if one.prompt not in self._prompts}
        self._store(
            Prompt,
            self._prompts,
            ("task_id", "text", "history", "preference", "references"),
            {
                digest: (
                    self._tasks[record.task][0],
                    record.prompt,
                    _json(record.history),
                    record.preference,
                    _json(record.references),
                )
                for digest, record in prompts.items()
            },
        )
        self._store(
            Response,
            self._responses,
            ("prompt_id", "model_id", "text", "history", "metadata"),
            {
                digest: (
                    self._prompts[one.prompt],
                    self._models[model][0],
                    text,
                    _json(history),
                    "{}" if one.row is not None else _json(one.record.metadata),
                )
                for one in new
                for digest, (text, model, history) in zip(
                    one.responses, one.record.responses, strict=True
                )
                if digest not in self._responses
            },
        )

    @staticmethod
    def _store(
        model: type[Model], ids: dict[int, int], columns: Iterable[str], rows: dict[int, tuple]
    ) -> None:
        ids.update(zip(rows, bulk.reserve_ids(model, len(rows)), strict=True))
        numbered = [(ids[digest], digest, *row) for digest, row in rows.items()]
        bulk.insert(model, ("id", "digest", *columns), numbered)

    def _item_row(self, one: _Waiting) -> tuple:
        record, responses = one.record, one.responses
        return (
            self._study.pk,
            record.key,
            self._tasks[record.task][0],
            self._prompts[one.prompt],
            self._responses[responses[0]],
            self._responses[responses[1]] if len(responses) > 1 else None,
            cluster_of(record.prompt, record.history, one.digest),
            one.digest,
            record.purpose or _DEFAULT_PURPOSE,
            _json(record.metadata),
        )
