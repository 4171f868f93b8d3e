"""Every page, read operation and reporting command, with nothing cached, as studies grow."""

import re
from collections.abc import Iterator
from functools import partial

from benchmarks.speed import workload
from benchmarks.speed.dashboards import forget, signed_in
from benchmarks.speed.workload import Place, seconds
from tests.support.site import ROOT, Site

_PAGES = """ data/ data/?search=zzzz data/?state=people data/export/ annotators/ annotators/people/
annotators/setup/ annotators/preview/ annotators/payments/ judges/ judges/new/ results/
results/agreement/ results/method/ results/biases/ results/leaderboard/ results/disagreements/
results/report.html improve/ improve/tunings/ improve/adjudicate/ settings/ settings/criteria/
settings/tasks/ settings/team/ settings/audit/"""
_COMMANDS = [
    "report --json",
    "sample --plan",
    "adjudicate",
    *(f"export --what {what} -o out" for what in ("labels", "pairs", "consensus", "archive")),
    *(f"export --what {what} --criterion FIRST -o out" for what in ("preferences", "battles")),
]


def _reads(site: Site) -> Iterator[str]:
    schema = site.api().get(f"{site.url}/api/schema/", headers={"Accept": "application/json"})
    paths = schema.json()["paths"]
    for path, operations in paths.items():
        asked = operations.get("get", {}).get("parameters", [])
        if [one["name"] for one in asked if one.get("required")] == ["slug"]:
            yield re.sub(r".*\{slug\}/", "", path)


def time_all(place: Place) -> None:
    with place.site("SQLite") as site:
        studies = ["demo", "tenth", "million"]
        for slug, count in (("tenth", 2_500), ("million", 25_000)):
            site.run("import", slug, *workload.write_large_study(place.folder, count))
        for labels in sorted(ROOT.parent.glob("shared/data/*/labels.csv")):
            studies.append(labels.parent.name)
            site.run("import", studies[-1], labels.with_name("pairs.jsonl"), labels)
        site.serve("--no-browser", command="demo")
        client, api = signed_in(site), site.api()

        def row(name: str, work: object) -> None:
            times = [(forget(site), seconds(work, slug))[1] for slug in studies]
            print(f"{name:42}", *(f"{one:11.2f}" for one in times), flush=True)

        print(f"{'seconds':42}", *(f"{slug[:11]:>11}" for slug in studies))
        for path in ["", *_PAGES.split()]:
            row(
                f"page {path}",
                lambda slug, path=path: client.get(f"/studies/{slug}/{path}").raise_for_status(),
            )
        for path in _reads(site):
            row(f"api {path}", lambda slug, path=path: api.get(f"studies/{slug}/{path}"))
        first = {slug: api.get(f"studies/{slug}/criteria/").json()[0]["name"] for slug in studies}

        def command(line: str, slug: str) -> None:
            name, *options = line.split()
            site.run(name, slug, *(one.replace("FIRST", first[slug]) for one in options))

        for line in _COMMANDS:
            row(line, partial(command, line))
        print(f"--help takes {seconds(site.run, '--help'):.2f} s")
