"""A study with planted truths, made through an ordinary import. All its raters are simulated."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from django.db import transaction

from analysis.stats import simulation
from analysis.stats.data import Votes
from analysis.stats.simulation import Planted, Simulated
from studies.errors import Refusal
from studies.importing.options import Options, Source
from studies.importing.run import import_files
from studies.lifecycle import create_study

MAX_PROMPTS = 500_000


@transaction.atomic
def simulate(
    slug: str,
    prompts: int = 200,
    tasks: int = 2,
    size: float = 0.15,
    labelled: float = 1,
    grading: bool = False,
    seed: int = 0,
) -> dict[str, str]:
    """Returns what was planted in each judge."""
    if not (
        1 <= tasks <= prompts <= MAX_PROMPTS
        and 0 <= size <= 0.5
        and 0 < labelled <= 1
        and seed >= 0
    ):
        raise Refusal(
            f"Give up to {MAX_PROMPTS:,} prompts, no more tasks than that, a size up to 0.5, "
            "and a share labelled up to 1."
        )
    judges = {
        "fair": (Planted(repeats=2), "no bias"),
        "fair-too": (Planted(), "no bias"),
        "noisy": (Planted(noise=3), "no bias, and more noise"),
    }
    if grading:
        judges |= {
            name: (Planted(leniency=0.5 + lean), f"passes {0.5 + lean:.0%} when in doubt")
            for name, lean in (("lenient", size), ("tough", -size))
        }
    else:
        judges |= {
            "likes-first": (Planted(position=size), f"position bias of {size:g}"),
            "likes-length": (Planted(length=size), f"length bias of {size:g}"),
            "generator-2": (Planted(self_preference=size), f"self-preference of {size:g}"),
        }
    rng, make = (
        np.random.default_rng(seed),
        simulation.gradings if grading else simulation.comparisons,
    )
    made = make(rng, prompts, [planted for planted, _ in judges.values()], tasks=tasks)
    sampled = rng.random(made.data.units) < labelled
    voters: dict[str, Votes] = {
        "": made.data.humans.where(sampled[made.data.humans.unit]),
        **dict(zip(judges, made.data.judges.values(), strict=True)),
    }
    files = {
        "items.jsonl": _items(made),
        "labels.jsonl": (
            row for name, votes in voters.items() for row in _labels(votes, name, grading)
        ),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in files.items():
            with Path(folder, name).open("wb") as file:
                file.writelines(orjson.dumps(row) + b"\n" for row in rows)
        sources = [Source(Path(folder, name), name) for name in files]
        import_files(
            create_study(slug, f"Simulated: {slug}"),
            sources,
            Options(simulated=True, random_sample=True),
        )
    return {name: said for name, (_, said) in judges.items()}


def _items(made: Simulated) -> Iterator[dict[str, Any]]:
    data = made.data
    for unit, (prompt, task, a, b, longer) in enumerate(
        np.column_stack([data.prompt, data.task, data.model_a, data.model_b, made.longer])
        .astype(int)
        .tolist()
    ):
        row = {
            "pair": f"s{unit}",
            "task": f"task-{task + 1}",
            "prompt": f"Simulated prompt {prompt}.",
        }
        short, long = "A simulated response.", "A simulated response that goes on for longer."
        if data.pairwise:
            texts = (long, short) if longer > 0 else (short, long)
            yield row | {
                "a": texts[0],
                "b": texts[1],
                "a_model": f"generator-{a}",
                "b_model": f"generator-{b}",
            }
        else:
            yield row | {"response": short, "model": f"generator-{a}"}


def _labels(votes: Votes, judge: str, grading: bool) -> Iterator[dict[str, Any]]:
    names = ("correct", "incorrect") if grading else ("a", "tie", "b")
    for unit, rater, side, choice in np.column_stack(
        [votes.unit, votes.rater, votes.side, votes.choice]
    ).tolist():
        yield {
            "pair": f"s{unit}",
            "criterion": "correct" if grading else "overall",
            "rater": judge or f"simulated-{rater + 1}",
            "rater_kind": "judge" if judge else "human",
            "choice": names[choice],
            "shown_first": ("", "a", "b")[side],
            "offered": "|".join(names),
        }
