"""The studies that are timed. All their labels are simulated."""

import csv
import random
import runpy
import string
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import orjson

from benchmarks.speed.peers import DRIVERS
from tests.support.site import Site

CRITERIA = ("helpfulness", "accuracy", "safety")
DATABASES = ("SQLite", "PostgreSQL")


@dataclass(frozen=True)
class Place:
    folder: Path
    cluster: str

    def site(self, database: str, name: str = "") -> Site:
        return Site(
            self.folder / f"{database}{name}", self.cluster if database == "PostgreSQL" else None
        )


def seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def _same_shape(count: int) -> Iterator[dict[str, str]]:
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=2 + n % 8)) for n in range(5000)]
    lengths = {"prompt": 300, "a": 1500, "b": 1500}
    for n in range(count):
        texts = {
            name: " ".join(rng.choices(words, k=size // 5))[:size] for name, size in lengths.items()
        }
        yield {"id": f"p{n}", **texts}


@cache
def _pairs() -> Callable[[int], Iterator[dict[str, str]]]:
    return (
        runpy.run_path(str(DRIVERS / "workload.py"))["pairs"] if DRIVERS.exists() else _same_shape
    )


def pairs(count: int) -> Iterator[dict[str, str]]:
    """The very pairs that the peers get, or without their drivers some of the same shape."""
    return ({"pair": row.pop("id"), **row} for row in _pairs()(count))


def write_lines(path: Path, rows: Iterable[dict]) -> Path:
    with path.open("wb") as file:
        file.writelines(orjson.dumps(row) + b"\n" for row in rows)
    return path


def write_questions(folder: Path) -> Path:
    path = folder / "study.toml"
    path.write_text(
        "".join(f'[[criteria]]\nname = "{one}"\nquestion = "{one}?"\n' for one in CRITERIA)
    )
    return path


def write_labels(path: Path, count: int, criteria: Iterable[str], judges: int = 0) -> Path:
    """Three people a pair, who do 200 pairs each. Everyone sees a hidden truth 7 times in 10."""
    rng, choices = random.Random(0), ("a", "tie", "b")
    with path.open("w", newline="") as file:
        out = csv.writer(file)
        out.writerow(["pair", "criterion", "rater", "rater_kind", "choice", "simulated"])
        for n in range(count):
            raters = [(f"person{n // 200}x{seat}", "human") for seat in range(3)]
            raters += [(f"judge{number}", "judge") for number in range(judges)]
            for criterion in criteria:
                truth = rng.choice(choices)
                out.writerows(
                    (
                        f"p{n}",
                        criterion,
                        *rater,
                        truth if rng.random() < 0.7 else rng.choice(choices),
                        "true",
                    )
                    for rater in raters
                )
    return path


def write_large_study(folder: Path, count: int = 25_000) -> tuple[Path, Path]:
    """10 tasks, 5 criteria, 5 judges and 4 generators: 40 labels a pair."""
    rows = (
        row
        | {
            "task": f"task{n % 10}",
            "a_model": f"m{n // 10 % 4}",
            "b_model": f"m{(n // 10 + 1 + n // 40 % 3) % 4}",
        }
        for n, row in enumerate(pairs(count))
    )
    criteria = [f"criterion{number}" for number in range(5)]
    return write_lines(folder / "large.jsonl", rows), write_labels(
        folder / "large.csv", count, criteria, 5
    )
