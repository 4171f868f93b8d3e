"""Whether abler models judge better."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np

from analysis import wording
from analysis.context import Analysis, Judges, Slice
from analysis.estimates import Row, estimate, number
from analysis.findings.base import (
    CRITERION,
    Column,
    Finding,
    Scatter,
)
from analysis.stats import experiments
from analysis.stats.comparison import has_weight
from analysis.stats.jackknife import Jackknife
from studies.models import LanguageModel


def _mean_kappas(one: Slice, by_model: dict[LanguageModel, Judges]) -> dict[LanguageModel, Row]:
    """Each model's mean over its judges and over the cells that all the models have."""
    bench, data = one.bench, one.bench.data
    shared = np.all(
        [has_weight(judge.table) for judges in by_model.values() for _, judge in judges], axis=0
    )
    cells = bench.grouped(np.arange(data.units), data.task, data.criterion)[0].among(shared)
    member = cells.member
    stacks = {
        model: np.mean(
            [
                bench.kappa_of_totals(cells.stack(judge.table * shared[:, None, None]))
                for _, judge in judges
            ],
            axis=0,
        )
        for model, judges in by_model.items()
    }
    whole = np.array([stack[: cells.scopes] for stack in stacks.values()])
    usable = ~np.isnan(whole).any(0)
    # Deleting a prompt changes each of its cells, and the mean by their sum.
    prompts = Jackknife.of(np.zeros((1, len(member)), int), bench.prompt[member], 1).among(
        usable[cells.scope]
    )
    found = {}
    for model, stack in stacks.items():
        lost = np.nan_to_num(stack[cells.scope] - stack[cells.scopes :]) * usable[cells.scope]
        means = prompts.stack(lost, np.array([stack[: cells.scopes][usable].sum()])) / (
            usable.sum() or np.nan
        )
        found[model] = estimate(prompts.spread(means).coefficient())
    return found


def _capability(analysis: Analysis) -> Iterator[Row]:
    for one, score in product(
        analysis.families,
        sorted({name for model in analysis.models.values() for name in model.scores}),
    ):
        by_model: dict[LanguageModel, Judges] = defaultdict(list)
        for rater, judge in one.well_covered():
            if (model := analysis.model_of(rater)) and score in model.scores:
                by_model[model].append((rater, judge))
        kappas = (
            {
                model: kappa
                for model, kappa in _mean_kappas(one, by_model).items()
                if kappa["low"] is not None
            }
            if by_model
            else {}
        )
        pearson, spearman = experiments.capability_correlation(
            np.array([model.scores[score] for model in kappas], float),
            np.array([kappa["value"] for kappa in kappas.values()]),
        )
        for model, kappa in kappas.items():
            simulated = one.row(*(rater for rater, _ in by_model[model]))["simulated"]
            yield one.row() | {
                "simulated": simulated,
                "model": model.name,
                "benchmark": score,
                "score": model.scores[score],
                "kappa": kappa,
                "pearson": estimate(pearson),
                "spearman": number(spearman),
            }


def _abler(rows: list[Row]) -> str:
    said = []
    for (name, criterion), r in {
        (row["benchmark"], row["criterion"]): row["pearson"] for row in rows
    }.items():
        if r["value"] is None:
            said.append(f"A correlation with {name} needs four models that differ.")
            continue
        upshot = (
            "abler models judge better"
            if r["low"] > 0
            else "abler models judge worse"
            if r["high"] < 0
            else "that is inconclusive"
        )
        said.append(
            f"{name} and kappa{f' on {criterion}' * bool(criterion)} correlate at "
            f"{wording.with_interval(r)}: {upshot}."
        )
    return " ".join(said)


CAPABILITY = Finding(
    "capability",
    "Do abler models judge better?",
    "Each model is one point: its kappa averaged over its judges, tasks and criteria. With "
    "four models almost any correlation is possible, and noise in kappa weakens it.",
    "Give the judges' models a capability score such as MMLU, under Settings, and run them on "
    "labelled items from 10 prompts or more. An imported judge belongs to the model of its name, "
    "up to any slash.",
    (
        Column("model", "Model"),
        CRITERION,
        Column("benchmark", "Benchmark"),
        Column("score", "Capability score", "number"),
        Column("kappa", "Mean kappa", "figure"),
        Column("pearson", "Pearson, all models", "figure"),
        Column("spearman", "Spearman", "number"),
    ),
    _capability,
    _abler,
    Scatter("model", "score", "kappa"),
)
