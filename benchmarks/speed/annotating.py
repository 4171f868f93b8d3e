"""Answering three criteria and getting the next pair, by 16 people who never stop to think."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.speed import peers, workload
from benchmarks.speed.workload import DATABASES, Place
from tests.support.bare_browser import BareBrowser
from tests.support.site import Site

PEOPLE, PAIRS, SECONDS = 16, 20_000, 10


def cycles_a_second(site: Site, *files: object) -> tuple[float, float]:
    """And the time within which 95 in 100 were answered."""
    site.run("import", "study", workload.write_questions(site.folder), *files)
    link = site.run("invite", "study", "--quota", 0)
    site.serve()
    people = [BareBrowser(link) for _ in range(PEOPLE)]
    for person in people:
        person.start()

    def work(person: BareBrowser) -> list[float]:
        times = []
        while time.perf_counter() < began + SECONDS:
            times.append(workload.seconds(person.answer))
        return times

    with ThreadPoolExecutor(PEOPLE) as pool:
        began = time.perf_counter()
        times = [one for own in pool.map(work, people) for one in own]
        rate = len(times) / (time.perf_counter() - began)
    assert len(site.labels("study")) == len(times) * len(workload.CRITERIA)
    return rate, statistics.quantiles(times, n=20)[-1]


def compare(place: Place) -> None:
    options = f"--pairs {PAIRS} --annotators {PEOPLE} --cycles 100000 --lean --only live"
    potato = peers.measure("potato", options)
    theirs = potato and potato[f"annotators_{PEOPLE}"]["cycles_per_s"]
    file = workload.write_lines(place.folder / "pairs.jsonl", workload.pairs(PAIRS))
    for database in DATABASES:
        with place.site(database) as site:
            rate, slow = cycles_a_second(site, file)
        peers.show(
            f"answer and next, {database} (95% within {slow * 1000:.0f} ms)", rate, theirs, "Potato"
        )


def at_a_million(place: Place) -> None:
    files = [
        workload.write_lines(place.folder / f"{count}.jsonl", workload.pairs(count))
        for count in (PAIRS, 1_000_000)
    ]
    for database in DATABASES:
        rates = []
        for file in files:
            with place.site(database, file.stem) as site:
                rates.append(cycles_a_second(site, file)[0])
        peers.show(
            f"answer and next at a million pairs, {database}",
            rates[1],
            rates[0],
            f"itself at {PAIRS:,}",
        )
