"""`build_report`: the one object behind the dashboards, `jurybox report` and the API."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import partial

from analysis.caching import Figures
from analysis.context import Analysis
from analysis.estimates import Row
from analysis.findings import FINDINGS
from analysis.loading import Selection
from analysis.stats.conventions import Conventions
from analysis.summary import build_summary, describe_scope
from studies.errors import Refusal
from studies.models import Study

CELLS = ("agreement", "humans")
SUMMARY = "summary"
PARTS = (SUMMARY, *CELLS, *FINDINGS)


def build_report(
    study: Study,
    conventions: Conventions | None = None,
    selection: Selection | None = None,
    parts: Iterable[str] = (),
    candidate: str = "",
) -> Row:
    """Every part, unless some are named. Rejected tuning candidates are left out, except for the
    one called `candidate`."""
    wanted = list(parts) or list(PARTS)
    if unknown := set(wanted) - set(PARTS):
        raise Refusal(f"The report has no part {min(unknown)!r}. It has {', '.join(PARTS)}.")
    analysis = Analysis(study, conventions or Conventions(), selection or Selection(), candidate)

    def compute(key: str) -> list[Row]:
        return analysis.cells[key] if key in CELLS else list(FINDINGS[key].compute(analysis))

    # The summary is built from three tables, which are cached like any other.
    needed = [*wanted, *CELLS, "judges"] if SUMMARY in wanted else wanted
    with Figures(study) as figures:
        asked = (analysis.conventions, analysis.selection, analysis.hidden_rater_ids)
        tables = {
            key: figures.get((key, asked), partial(compute, key))
            for key in dict.fromkeys(needed)
            if key != SUMMARY
        }
    report = {
        "study": study.slug,
        "conventions": asdict(analysis.conventions),
        "selection": asdict(analysis.selection),
        "simulated": any(row["simulated"] for rows in tables.values() for row in rows),
    }
    if SUMMARY in wanted:
        scope = describe_scope(analysis.conventions, analysis.selection)
        report[SUMMARY] = build_summary(tables, tables["judges"], scope)
    return report | {key: tables[key] for key in wanted if key != SUMMARY}
