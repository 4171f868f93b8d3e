import argparse
import os
import platform
import tempfile
from pathlib import Path

from benchmarks.speed import annotating, dashboards, judging, moving, pages, peers, sharing
from benchmarks.speed.workload import Place
from tests.support import servers

PARTS = {
    "annotation": annotating.compare,
    "import": moving.compare_import,
    "export": moving.compare_export,
    "dashboards": dashboards.compare,
    "judges": judging.compare,
}
# These take long or gigabytes, and run only when named.
EXTRA = {"million": annotating.at_a_million, "pages": pages.time_all, "waits": sharing.time_waits}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed")
    parser.add_argument("parts", nargs="*", help=", ".join([*PARTS, *EXTRA]))
    parser.add_argument("--alone", action="store_true", help="Without the peers.")
    chosen = parser.parse_args()
    peers.wanted = not chosen.alone
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    with servers.postgres(durable=True) as cluster:
        for part in chosen.parts or PARTS:
            with tempfile.TemporaryDirectory() as folder:
                (PARTS | EXTRA)[part](Place(Path(folder), cluster))


if __name__ == "__main__":
    main()
