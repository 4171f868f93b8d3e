"""Making pairs from responses to the same prompt."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import Any, NamedTuple

import orjson
from django.db.models import Count

from studies import bulk
from studies.formats.rows import BadInput
from studies.importing.items import ITEM_COLUMNS, cluster_of, content_key, fingerprint
from studies.importing.options import Options
from studies.importing.updates import merge_response_metadata
from studies.models import Item, Prompt, Response, Study
from studies.slices import give_way, paced, stretches

MAX_RESPONSES, MAX_PAIRS = 1_000, 5_000_000
_PROMPTS_AT_ONCE = 500
MISSING_PROMPT = (
    "no column holds the prompt, so responses to different questions would be paired with each "
    "other. Name the prompt's column (--column prompt=NAME). If the prompts are in another file, "
    "copy each into the rows that answer it"
)


class _Response(NamedTuple):
    # Sorting by digest decides which is A, in a way that favours no model.
    digest: int
    id: int
    model: int
    metadata: dict[str, Any]


Candidate = tuple[_Response, _Response]


class Pairing:
    """Pairs the responses of some prompts, stored earlier ones included. No pair is made twice."""

    def __init__(self, study: Study, options: Options) -> None:
        self._study, self._options = study, options
        self._rng = random.Random(options.seed)
        self._uses: Counter[frozenset[int]] = Counter()
        self._baseline = 0
        self.made = self.lonely = 0
        if options.pairing == "baseline":
            baseline = study.language_models.named(options.baseline).first()
            if baseline is None:
                known = ", ".join(study.language_models.values_list("name", flat=True)) or "none"
                raise BadInput(
                    f"the baseline {options.baseline!r} is not among the models ({known})"
                )
            self._baseline = baseline.pk

    def run(self, prompt_ids: Sequence[int]) -> None:
        batches = [
            prompt_ids[at : at + _PROMPTS_AT_ONCE]
            for at in range(0, len(prompt_ids), _PROMPTS_AT_ONCE)
        ]
        self._check_prompts(prompt_ids)
        self._check_size(prompt_ids)
        if self._options.pairing == "sample":
            stored = self._study.items.exclude(b=None).values_list("a__model", "b__model")
            for stretch in stretches(stored):
                for a, b in stretch.iterator():
                    self._count(a or 0, b or 0)
        for batch in batches:
            give_way()
            rows = list(paced(self._rows(batch)))
            bulk.insert(Item, ITEM_COLUMNS, paced(rows))
            self.made += len(rows)

    def _check_prompts(self, prompt_ids: Sequence[int]) -> None:
        """Without a prompt, a model's second response in a task answers another question."""
        if self._options.pairing == "none":
            return
        empty_prompts = Prompt.objects.filter(bulk.among("id", prompt_ids), text="")
        responses = Response.objects.filter(prompt__in=empty_prompts, model__isnull=False)
        if responses.values("prompt", "model").annotate(count=Count("id")).filter(count__gt=1):
            raise BadInput(MISSING_PROMPT)

    def _check_size(self, prompt_ids: Sequence[int]) -> None:
        responses = Response.objects.filter(bulk.among("prompt", prompt_ids))
        sizes = Counter(responses.values_list("prompt", flat=True).iterator()).values()
        if max(sizes, default=0) > MAX_RESPONSES:
            raise BadInput(
                f"a prompt has over {MAX_RESPONSES:,} responses. Is the prompt's column right?"
            )
        most = {
            "none": 0,
            "all": MAX_PAIRS,
            "baseline": MAX_RESPONSES,
            "sample": self._options.per_prompt,
        }
        pairs = sum(min(size * (size - 1) // 2, most[self._options.pairing]) for size in sizes)
        if pairs > MAX_PAIRS and self._options.pairing != "baseline":
            raise BadInput(
                f"that would make {pairs:,} pairs, and the limit is {MAX_PAIRS:,}. Take a sample"
            )

    def _rows(self, prompt_ids: Sequence[int]) -> Iterator[tuple]:
        responses: dict[int, list[_Response]] = defaultdict(list)
        stored = Response.objects.filter(prompt__in=prompt_ids).order_by("digest")
        for owner, digest, pk, model, metadata in stored.values_list(
            "prompt", "digest", "id", "model", "metadata"
        ):
            responses[owner].append(_Response(digest, pk, model or 0, metadata))
        paired: dict[int, set[frozenset[int]]] = defaultdict(set)
        items = Item.objects.filter(prompt__in=prompt_ids)
        items = items.filter(b__isnull=self._options.pairing == "none")
        for owner, *two in items.values_list("prompt", "a", "b"):
            paired[owner].add(frozenset(two))
        for prompt in Prompt.objects.filter(pk__in=prompt_ids).order_by("id"):
            candidates = self._candidates(responses[prompt.pk])
            self.lonely += not candidates
            done = paired[prompt.pk]
            new = [(a, b) for a, b in candidates if frozenset((a.id, b.id)) not in done]
            if self._options.pairing == "sample":
                new = list(self._balanced(new, self._options.per_prompt - len(done)))
            # A response alone has None for its partner.
            alone = [
                (one,) for one in responses[prompt.pk] if frozenset((one.id, None)) not in done
            ]
            for members in alone if self._options.pairing == "none" else new:
                digest = fingerprint(*(one.digest for one in members))
                a, b = members[0], members[-1]
                place = (self._study.pk, content_key(digest), prompt.task_id, prompt.pk)
                cluster = cluster_of(prompt.text, prompt.history, digest)
                metadata = orjson.dumps(merge_response_metadata(a.metadata, b.metadata)).decode()
                yield (
                    *place,
                    a.id,
                    None if a is b else b.id,
                    cluster,
                    digest,
                    Item.Purpose.STUDY.value,
                    metadata,
                )

    def _candidates(self, responses: list[_Response]) -> list[Candidate]:
        if not self._baseline:
            return list(combinations(responses, 2))
        sides = (
            [one for one in responses if (one.model == self._baseline) == own]
            for own in (True, False)
        )
        return [(min(two), max(two)) for two in product(*sides)]

    def _count(self, a: int, b: int) -> None:
        self._uses.update({frozenset((a, b)), frozenset((a,)), frozenset((b,))})

    def _balanced(self, candidates: list[Candidate], wanted: int) -> Iterator[Candidate]:
        """Each time, the two models that have met least, and of those the least used."""

        def uses(candidate: Candidate) -> tuple[int, int]:
            models = [response.model for response in candidate]
            return self._uses[frozenset(models)], sum(
                self._uses[frozenset((one,))] for one in models
            )

        self._rng.shuffle(candidates)
        for _ in range(min(wanted, len(candidates))):
            a, b = best = min(candidates, key=uses)
            candidates.remove(best)
            self._count(a.model, b.model)
            yield best
