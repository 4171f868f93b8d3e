"""Data in and out, timed from outside: a command's start-up counts."""

import subprocess
import time

import psutil

from benchmarks.speed import peers, workload
from benchmarks.speed.workload import DATABASES, Place, seconds
from tests.support.servers import wait_for
from tests.support.site import Site

PAIRS = 100_000
LABELS = PAIRS * 9


def compare_import(place: Place) -> None:
    potato = peers.measure(
        "potato", f"--pairs {PAIRS} --annotators 1 --cycles 1 --lean --only live"
    )
    theirs = potato and potato["import_per_s"]
    file = workload.write_lines(place.folder / "pairs.jsonl", workload.pairs(PAIRS))
    for database in DATABASES:
        with place.site(database) as site:
            site.run("token")
            took = seconds(site.run, "import", "study", file)
            peers.show(
                f"import {PAIRS:,} pairs by command, {database}", PAIRS / took, theirs, "Potato"
            )
        with place.site(database, "-served") as site:
            site.serve()
            api = site.api()
            api.post("studies/", json={"slug": "study"}).raise_for_status()
            began = time.perf_counter()
            upload = api.post("studies/study/imports/", files={"file": file.open("rb")}).json()
            address = f"studies/study/imports/{upload['id']}/"
            wait_for(
                lambda api=api, address=address: api.get(address).json()["state"] == "done",
                "the import",
            )
            rate = PAIRS / (time.perf_counter() - began)
            peers.show(f"import {PAIRS:,} pairs over HTTP, {database}", rate, theirs, "Potato")


def _by_command(site: Site, format: str) -> tuple[float, int]:
    """Seconds, and the most memory in MB."""
    began, peak = time.perf_counter(), 0
    command = [site.command, "export", "study", "--format", format, "-o", f"out.{format}"]
    with psutil.Popen(command, env=site.env, cwd=site.folder, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
    took = time.perf_counter() - began
    assert (site.folder / f"out.{format}").read_bytes().count(b"\n") >= LABELS
    return took, peak >> 20


def compare_export(place: Place) -> None:
    potato = peers.measure("potato", f"--pairs {PAIRS} --only finished --patience 0.1")
    theirs = potato and potato["export"]["labels_per_s"]
    files = (
        workload.write_lines(place.folder / "pairs.jsonl", workload.pairs(PAIRS)),
        workload.write_labels(place.folder / "labels.csv", PAIRS, workload.CRITERIA),
    )
    for database in DATABASES:
        with place.site(database) as site:
            site.run("import", "study", *files)
            site.serve()
            api = site.api()
            for format in ("csv", "jsonl"):
                took, peak = _by_command(site, format)
                peers.show(
                    f"export {format} by command, {database} ({peak} MB)",
                    LABELS / took,
                    theirs,
                    "Potato",
                )
                began = time.perf_counter()
                with api.stream("GET", f"studies/study/export/?format={format}") as response:
                    assert sum(chunk.count(b"\n") for chunk in response.iter_raw()) >= LABELS
                rate = LABELS / (time.perf_counter() - began)
                peers.show(f"export {format} over HTTP, {database}", rate, theirs, "Potato")
