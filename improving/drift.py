"""Whether the model behind a judge has changed, beyond the noise of asking it twice."""

import numpy as np
from django.db import transaction
from django.db.models import Exists, OuterRef

from analysis.estimates import Row, estimate
from analysis.findings.base import LEVEL, p_of
from analysis.loading import Selection
from analysis.stats.experiments import excess_flips, one_run, said
from improving.changes import benches, paired
from judging import runs
from judging.models import FIRST_RECHECK, Judge, Run
from judging.planning import Scope
from studies.errors import Refusal
from studies.locks import lock_study
from studies.models import Label, Rater

DEFAULT_SIZE = 200


def rechecks(judge: Judge) -> list[Run]:
    """The latest run of each, newest first."""
    found = judge.runs.filter(scope__first_repeat__gte=FIRST_RECHECK)
    return list({run.scope["first_repeat"]: run for run in found.reverse()}.values())[::-1]


@transaction.atomic
def start_recheck(
    judge: Judge,
    sample: int | None = None,
    budget: float | None = None,
    no_budget: bool = False,
    concurrency: int | None = None,
    attended: bool = False,
) -> Run:
    """Ask it twice more about items that it has judged, those with people's labels first."""
    study = lock_study(judge.study_id)
    if judge.connection_id is None or judge.rater_id is None:
        raise Refusal(f"{judge.title!r} asks no model for verdicts, so it cannot drift.")
    earlier, labels = rechecks(judge), Label.objects.filter(item=OuterRef("pk"))
    if earlier and earlier[0].state in Run.UNFINISHED:
        scope = Scope(**earlier[0].scope)
    else:
        judged = labels.filter(rater=judge.rater_id, repeat=0, purpose=Label.Purpose.ORDINARY)
        voted = labels.filter(rater__in=study.raters.exclude(kind=Rater.Kind.JUDGE))
        items = study.items.filter(Exists(judged), purpose="study").order_by(
            ~Exists(voted), "digest"
        )
        if not (keys := list(items.values_list("key", flat=True)[: sample or DEFAULT_SIZE])):
            raise Refusal(f"{judge.title!r} has no verdicts yet to compare later ones with.")
        first = earlier[0].scope["first_repeat"] + 2 if earlier else FIRST_RECHECK
        scope = Scope(pairs=keys, repeats=2, first_repeat=first)
    return runs.start_runs(
        study, [judge], concurrency, budget, no_budget=no_budget, scope=scope, attended=attended
    )[0]


def drift(run: Run) -> list[Row]:
    """Two tests share the level: more changed verdicts than repeats give, and a changed kappa."""
    judge, first, rows = run.judge, run.scope["first_repeat"], []
    found = [
        (family, bench)
        for family, bench in benches(
            [judge], Selection(), run.scope["pairs"], Label.Purpose.RECHECK
        )
        if judge.rater_id in bench.judges
    ]
    for family, bench in found:
        verdicts = bench.judges[judge.rater_id or 0]
        then, now, again = (one_run(bench, verdicts, repeat) for repeat in (0, first, first + 1))
        twice = (said(bench, now), said(bench, again))
        changed, excess = excess_flips(bench, (said(bench, then), twice[0]), twice)
        agreement = paired(bench, then, now)
        p = np.array([p_of(excess), np.nan if agreement["p"] is None else agreement["p"]])
        rows.append(
            {
                "criterion": family.criteria[0].name if len(family.criteria) == 1 else None,
                "n": int((then.asked & now.asked).sum()),
                "changed": estimate(changed),
                "noise": estimate(excess_flips(bench, twice, twice)[0]),
                "excess": estimate(excess),
                "agreement": agreement if agreement["n"] else None,
                "drifted": None
                if np.isnan(p).all()
                else bool(np.nanmin(p) * 2 * len(found) < LEVEL),
            }
        )
    return rows
