"""Two versions of a judge, set against the same people on the same items."""

import difflib
from collections.abc import Iterator, Sequence

import numpy as np

from analysis.estimates import Row, estimate, number
from analysis.findings.base import LEVEL, p_of
from analysis.loading import Family, Selection, load
from analysis.stats.bench import Bench, Verdicts
from analysis.stats.comparison import has_weight
from analysis.stats.data import DUST
from judging.models import Judge
from judging.schemas import JudgeValues
from studies import bulk
from studies.errors import Refusal
from studies.models import Label, Rater

BETTER, WORSE, NO_EVIDENCE = "better", "worse", "no evidence"
_TEXTS = ("template", "advice", "fixed_instructions")


def benches(
    judges: Sequence[Judge],
    selection: Selection,
    keys: list[str] | None = None,
    *also: Label.Purpose,
) -> Iterator[tuple[Family, Bench]]:
    """People and just these judges, perhaps on just these items."""
    study = judges[0].study
    others = study.raters.filter(kind=Rater.Kind.JUDGE).exclude(judge__in=judges)
    labels = selection.labels(study, *also).exclude(rater__in=others)
    if keys is not None:
        labels = labels.filter(item__in=study.items.filter(bulk.among("key", keys)))
    return ((family, Bench(family.data)) for family in load(study, labels).families)


def paired(bench: Bench, before: Verdicts, after: Verdicts, looks: int = 1) -> Row:
    """With several `looks` at the same items, each has to pass a test that much stricter."""
    shared = has_weight(before.table) & has_weight(after.table)
    difference, n = bench.kappa_difference(after.table, before.table)
    p = p_of(difference)
    return {
        "n": n,
        "prompts": len(np.unique(bench.prompt[shared])),
        "before": estimate(bench.kappa(before.table * shared[:, None, None])),
        "after": estimate(bench.kappa(after.table * shared[:, None, None])),
        "difference": estimate(difference),
        "p": number(p),
        "outcome": (BETTER if difference.value[0] > 0 else WORSE)
        if p * looks < LEVEL
        else NO_EVIDENCE,
    }


def agreement_changes(
    before: Judge,
    after: Judge,
    selection: Selection,
    keys: list[str] | None = None,
    taught: bool = False,
    looks: int = 1,
) -> list[Row]:
    """A row for all comparisons together, and one for each criterion of another kind. With
    `taught`, the prompts that either was tuned on count too."""
    rows = []
    for family, bench in benches([before, after], selection, keys):
        votes = bench.data.judges | (bench.data.with_taught if taught else {})
        if not {before.rater_id, after.rater_id} <= votes.keys():
            continue
        old, new = (bench.verdicts(votes[judge.rater_id or 0]) for judge in (before, after))
        shared = has_weight(old.table) & has_weight(new.table)
        gain = np.einsum("ujj->u", (new.table - old.table)[:, :-1]) * shared
        moved = before.study.items.filter(
            bulk.among("id", family.data.item[abs(gain) > DUST].tolist())
        )
        key_of = dict(moved.values_list("id", "key"))
        units = [
            {"id": item, "pair": key_of[item], "criterion": family.criteria[at].name, "gain": by}
            for item, at, by in zip(
                family.data.item.tolist(),
                family.data.criterion.tolist(),
                gain.round(6).tolist(),
                strict=True,
            )
            if item in key_of and by
        ]
        units.sort(key=lambda unit: (-abs(unit["gain"]), unit["pair"]))
        rows.append(
            {
                "criterion": family.criteria[0].name if len(family.criteria) == 1 else None,
                **paired(bench, old, new, looks),
                "fixed": [unit for unit in units if unit["gain"] > 0],
                "broken": [unit for unit in units if unit["gain"] < 0],
            }
        )
    return [row for row in rows if row["n"]]


def _as_lines(judge: Judge) -> list[str]:
    values = dict(JudgeValues(judge).data)
    settings = [
        f"{name}: {value}" for name, value in values.items() if name not in (*_TEXTS, "tuned_on")
    ]
    texts = {"instructions": judge.instructions, "template": judge.template}
    texts |= {f"added to the guideline of {name}": text for name, text in judge.advice.items()}
    return settings + [
        line for name, text in texts.items() if text for line in (f"[{name}]", *text.splitlines())
    ]


def predecessor(judge: Judge) -> Judge | None:
    """The version that it was tuned from, or else the one in use before it."""
    earlier = judge.study.judges.filter(name=judge.name, version__lt=judge.version)
    for tuning in judge.study.tunings.filter(judge=judge.name):
        made = {one["version"] for one in tuning.candidates} - set(tuning.deleted)
        if judge.version in made and tuning.version not in tuning.deleted:
            return earlier.filter(version=tuning.version).first()
    return earlier.filter(candidate=False).last()


def compare_versions(judge: Judge, other: Judge | None = None, annotators: str = "") -> Row:
    other = other or predecessor(judge)
    if other is None or other == judge:
        raise Refusal(f"{judge.title!r} has no earlier version. Name another to compare it with.")
    lines = difflib.unified_diff(_as_lines(other), _as_lines(judge), lineterm="", n=2)
    return {
        "before": other.title,
        "after": judge.title,
        "diff": list(lines)[2:],
        "changes": agreement_changes(other, judge, Selection(annotators=annotators)),
    }
