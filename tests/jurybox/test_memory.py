"""Large imports and exports stream."""

import json
import subprocess
import sys

from tests.support.factories import label, pairs, write

LIMIT_MB = 200


def peak_mb(site, *arguments):
    # A process starts with its parent's peak, so a small one goes between this and the command.
    between = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=2);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", between, site.command, *arguments]
    peak = int(subprocess.check_output(command, env=site.env, cwd=site.folder))
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def test_100_000_pairs_go_in_and_a_million_labels_come_out_in_flat_memory(site):
    write(site.folder / "few.jsonl", [pairs(1)[0] | label("p0", "x", "a")])
    with (site.folder / "pairs.jsonl").open("w") as file:
        for row in pairs(100_000):
            print(
                json.dumps(row | {side: row[side] + " Some words." * 60 for side in "ab"}),
                file=file,
            )
    with (site.folder / "labels.csv").open("w") as file:
        file.write("pair,rater,choice\n")
        file.writelines(f"p{n // 10},r{n % 10},a\n" for n in range(1_000_000))

    idle = peak_mb(site, "import", "small", "few.jsonl")
    grown = {"import": peak_mb(site, "import", "large", "pairs.jsonl") - idle}
    site.run("import", "large", "labels.csv")
    for format in ("csv", "jsonl", "parquet"):
        grown[format] = peak_mb(site, "export", "large", "-o", f"out.{format}") - idle
    print(grown)
    assert max(grown.values()) < LIMIT_MB
    assert (site.folder / "out.csv").read_bytes().count(b"\n") == 1_000_001
