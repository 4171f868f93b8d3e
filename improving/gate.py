"""Whether a judge's agreement with people is surely above a bound."""

import math
from dataclasses import dataclass

from analysis import wording
from analysis.loading import Selection
from analysis.report import build_report
from studies.errors import Refusal
from studies.models import Rater, Study
from studies.plurals import format_count

PASSED, BELOW, UNSURE = "passed", "below", "too little data"


@dataclass(frozen=True)
class Check:
    judge: str
    outcome: str
    passed: bool
    reasons: list[str]


def rater_named(study: Study, name: str) -> Rater:
    """A judge's bare name is the version in use. An imported judge has only that name."""
    for judge in study.judges.exclude(rater=None).reverse():
        if judge.rater and name in (
            f"{judge.name}@{judge.version}",
            not judge.candidate and judge.name,
        ):
            return judge.rater
    judges = study.raters.filter(kind=Rater.Kind.JUDGE)
    if rater := judges.filter(name=name).first():
        return rater
    known = ", ".join(judges.values_list("name", flat=True)[:30]) or "none"
    raise Refusal(f"This study has no judge called {name!r}. It has: {known}.")


def check(study: Study, name: str, min_kappa: float, selection: Selection) -> Check:
    """On all comparisons together, and on each criterion of another kind that the judge has."""
    if not (math.isfinite(min_kappa) and -1 <= min_kappa <= 1):
        raise Refusal("A bound on kappa is a number from −1 to 1.")
    judge = rater_named(study, name).name
    outcomes, reasons = set(), []
    compared = {one.name for one in study.criteria.all() if one.compares}
    report = build_report(study, selection=selection, parts=["agreement"], candidate=judge)
    for row in report["agreement"]:
        if row["judge"] != judge or row["task"] or row["criterion"] in compared or not row["n"]:
            continue
        kappa, bound = row["cohen_kappa"], f"{min_kappa:g}"
        if kappa["low"] is None:
            outcome, why = UNSURE, kappa["reason"]
        elif kappa["low"] >= min_kappa:
            outcome, why = PASSED, f"Its lower bound reaches {bound}."
        elif kappa["high"] < min_kappa:
            outcome, why = BELOW, f"That is below {bound}."
        else:
            outcome, why = UNSURE, f"That may be on either side of {bound}; more labels would tell."
        outcomes.add(outcome)
        place = f" on {row['criterion']}" if row["criterion"] else ""
        items = format_count(row["n"], "item") + (
            ", with simulated labels" if row["simulated"] else ""
        )
        reasons.append(f"Kappa{place} is {wording.with_interval(kappa)} over {items}. {why}")
    outcome = next((one for one in (BELOW, UNSURE, PASSED) if one in outcomes), UNSURE)
    reasons = reasons or ["No item has both its label and a person's."]
    return Check(judge, outcome, outcome == PASSED, reasons)
