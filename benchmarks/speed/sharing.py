"""How long an annotator waits for an answer to be taken while something large goes on."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import xlsxwriter

from benchmarks.speed import workload
from benchmarks.speed.dashboards import signed_in
from benchmarks.speed.workload import CRITERIA, DATABASES, Place, seconds
from tests.support.bare_browser import BareBrowser

PAIRS, PEOPLE, THINKING = 100_000, 4, 0.05


def _beside(people: list[BareBrowser], title: str, work: Callable[[], object]) -> None:
    def answer(person: BareBrowser) -> list[float]:
        waits = []
        while not took.done():
            waits.append(seconds(person.answer))
            time.sleep(THINKING)
        return waits

    with ThreadPoolExecutor(1 + len(people)) as pool:
        took = pool.submit(seconds, work)
        waits = sorted(wait for own in pool.map(answer, people) for wait in own)
    print(
        f"{title:<55} {took.result():5.1f} s; of {len(waits):5,} answers, half within "
        f"{waits[len(waits) // 2]:.2f} s and all within {waits[-1]:.2f} s",
        flush=True,
    )


def time_waits(place: Place) -> None:
    folder = place.folder
    rows = list(workload.pairs(PAIRS + 20_000))
    pairs = workload.write_lines(folder / "pairs.jsonl", rows[:PAIRS])
    live = workload.write_lines(folder / "live.jsonl", rows[PAIRS:])
    labels = workload.write_labels(folder / "labels.csv", PAIRS, CRITERIA)
    setup = workload.write_questions(folder)
    with xlsxwriter.Workbook(folder / "pairs.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([rows[0].keys(), *map(dict.values, rows[: PAIRS // 5])]):
            sheet.write_row(number, 0, list(row))
    commands = {
        "import, as a dry run": ("import", "other", pairs, "--dry-run"),
        "import into another study, with labels": ("import", "other", setup, pairs, labels),
        "import further votes": ("import", "other", labels, "--more-votes"),
        "export its labels": ("export", "other", "-o", "out.csv"),
        "export it as an archive": ("export", "other", "--what", "archive", "-o", "out.zip"),
        "import that archive": ("import", "restored", "out.zip"),
        "import a workbook of a fifth of the pairs": ("import", "book", folder / "pairs.xlsx"),
        "import into their own study": ("import", "live", setup, pairs),
    }
    for database in DATABASES:
        with place.site(database) as site:
            site.run("import", "live", setup, live)
            site.run("judge", "add", "live", "longer", "--rule", "longer")
            site.run("judge", "run", "live", "--follow")
            link = site.run("invite", "live", "--quota", 0)
            site.serve()
            people = [BareBrowser(link) for _ in range(PEOPLE)]
            for person in people:
                person.start()
            for title, command in commands.items():
                _beside(people, f"{title}, {database}", partial(site.run, *command))
            page = partial(signed_in(site).get, "/studies/other/results/agreement/")
            _beside(people, f"agreement page, {database}", page)
