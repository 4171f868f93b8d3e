"""The agreement page, against Potato's and against what one would write in a notebook."""

import shutil
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
from scipy.stats import bootstrap
from sklearn.metrics import cohen_kappa_score

from benchmarks.speed import peers, workload
from benchmarks.speed.workload import DATABASES, Place, seconds
from tests.support.site import Site, browser_client

PAIRS, CELLS_TIMED, RESAMPLES = 5_000, 10, 1_000


def signed_in(site: Site) -> httpx.Client:
    client = site.enter_context(browser_client(base_url=site.url))
    client.get(site.run("login-link")).raise_for_status()
    return client


def forget(site: Site) -> None:
    shutil.rmtree(Path(site.env["JURYBOX_HOME"], "cache"), ignore_errors=True)


def _fresh_and_again(site: Site, client: httpx.Client, path: str) -> tuple[float, float]:
    """The median of three."""
    times = []
    for _ in range(3):
        forget(site)
        times.append([seconds(lambda: client.get(path).raise_for_status()) for _ in range(2)])
    return tuple(np.median(times, axis=0))


def _notebook(labels: Path) -> float:
    """A bootstrapped kappa for each of the 250 cells. A few are timed, and stand for the rest."""
    table = pd.read_csv(labels)
    table["task"] = table["pair"].str[1:].astype(int) % 10
    table["choice"] = table["choice"].astype("category").cat.codes
    people, judges = (table[table["rater_kind"] == kind] for kind in ("human", "judge"))
    both = judges.merge(people, on=["task", "pair", "criterion"])
    cells = [cell for _, cell in both.groupby(["task", "criterion", "rater_x"])]

    def interval(cell: pd.DataFrame) -> None:
        columns = (cell["choice_x"].to_numpy(), cell["choice_y"].to_numpy())
        bootstrap(
            columns,
            cohen_kappa_score,
            paired=True,
            n_resamples=RESAMPLES,
            method="percentile",
            rng=0,
        )

    return sum(seconds(interval, cell) for cell in cells[:CELLS_TIMED]) * len(cells) / CELLS_TIMED


def compare(place: Place) -> None:
    potato = peers.measure("potato", f"--pairs {PAIRS} --only finished")
    theirs = potato and potato["/admin/iaa?format=html"]["wall_s"]
    small = (
        workload.write_lines(place.folder / "pairs.jsonl", workload.pairs(PAIRS)),
        workload.write_labels(place.folder / "labels.csv", PAIRS, workload.CRITERIA),
    )
    large = workload.write_large_study(place.folder)
    notebook = _notebook(large[1]) if peers.wanted else None
    for database in DATABASES:
        with place.site(database) as site:
            site.run("import", "small", *small)
            site.run("import", "large", *large)
            site.serve()
            client = signed_in(site)
            fresh, _ = _fresh_and_again(site, client, "/studies/small/results/agreement/")
            peers.show(f"agreement page, {PAIRS:,} pairs, {database}", fresh, theirs, "Potato", "s")
            for page, path in (("verdicts", "results/"), ("agreement", "results/agreement/")):
                fresh, again = _fresh_and_again(site, client, f"/studies/large/{path}")
                peers.show(
                    f"{page} page, a million labels, {database}", fresh, notebook, "a notebook", "s"
                )
                peers.show("  again, with nothing changed", again, fresh, "the first time", "s")
