"""Studies made the way users make them: from files."""

import csv
import json
import random
import tempfile
from pathlib import Path

import orjson
import pytest

from studies.exporting.filters import Filters
from studies.exporting.run import export
from studies.formats.rows import Reading
from studies.importing.options import Options, Source
from studies.importing.run import import_files
from studies.lifecycle import create_study
from tests.support.site import ROOT

REAL_DATA = ROOT.parent / "shared" / "data"


def real(name):
    if not (REAL_DATA / name).exists():
        pytest.skip(f"the public data set {name} is not at hand")
    return REAL_DATA / name


def pairs(count, per_prompt=1, tasks=1):
    """The longer response is a in even pairs and b in odd ones."""
    return [
        {
            "pair": f"p{n}",
            "task": f"task{n // per_prompt % tasks}",
            "prompt": f"Question {n // per_prompt}?",
            "a": f"Left answer {n}." + " More." * 5 * (n % 2 == 0),
            "b": f"Right answer {n}." + " More." * 5 * (n % 2 == 1),
            "a_model": "hidden-alpha",
            "b_model": "hidden-beta",
        }
        for n in range(count)
    ]


def label(pair, rater, choice, kind="human", shown_first="", criterion="overall", **more):
    row = {"pair": pair, "criterion": criterion, "rater": rater, "rater_kind": kind}
    return row | {"choice": choice, "shown_first": shown_first, **more}


def noisy_labels(rows, seed=0, people=3, accuracy=0.7, criteria=("overall",)):
    """People and one judge, "bot", who each see a hidden truth most of the time."""
    rng, labels = random.Random(seed), []
    for row in rows:
        for criterion in criteria:
            truth = rng.choice(["a", "a", "b", "b", "tie"])
            raters = [(f"person{n}", "human", "") for n in range(people)]
            for name, kind, side in [*raters, ("bot", "judge", "a"), ("bot", "judge", "b")]:
                said = truth if rng.random() < accuracy else rng.choice(["a", "b", "tie"])
                labels.append(label(row["pair"], name, said, kind, side, criterion))
    return labels


def write(path, content):
    if isinstance(content, str | bytes):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    elif path.suffix == ".csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(
                file, list(dict.fromkeys(key for row in content for key in row))
            )
            writer.writeheader()
            writer.writerows(content)
    elif path.suffix == ".json":
        path.write_text(json.dumps(content, indent=1))
    else:
        path.write_text("".join(json.dumps(row) + "\n" for row in content))
    return path


def load(study, files, reading=None, **options):
    with tempfile.TemporaryDirectory() as folder:
        sources = [
            Source(write(Path(folder, name), content), name, reading or Reading())
            for name, content in files.items()
        ]
        return import_files(study, sources, Options(**options))


def make_study(items=(), labels=(), slug="study", owner=None, **options):
    study = create_study(slug, owner=owner)
    files = {"pairs.jsonl": items, "labels.jsonl": labels}
    load(study, {name: rows for name, rows in files.items() if rows}, **options)
    return study


def exported_bytes(study, what, format, **filters):
    return b"".join(export(study, what, format, Filters(**filters)).chunks)


def exported(study, what="labels", **filters):
    return [
        orjson.loads(line) for line in exported_bytes(study, what, "jsonl", **filters).splitlines()
    ]


def row_of(report, section="agreement", task=None, criterion=None, **more):
    wanted = {"task": task, "criterion": criterion, **more}
    (row,) = [row for row in report[section] if wanted.items() <= row.items()]
    return row
