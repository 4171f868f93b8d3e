"""Runs the peers' drivers, each in an environment of its own, where the drivers are at hand."""

import json
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

from tests.support.programs import CACHE
from tests.support.site import BIN, ROOT

DRIVERS = ROOT.parent / "shared" / "peers"
# The Python that each peer runs on, then its packages. Curator's pandas has no build past 3.12.
_PACKAGES = {
    "potato": [sys.executable, "potato-annotation==2.12.1", "gunicorn"],
    "curator": [">=3.10,<3.13", "bespokelabs-curator==0.1.31", "psutil"],
}
wanted = True


def _environment(peer: str) -> Path:
    folder, uv = CACHE / peer, str(BIN / "uv")
    if not (folder / "ready").exists():
        python, *packages = _PACKAGES[peer]
        subprocess.run([uv, "venv", "-q", "--clear", "-p", python, folder], check=True)
        subprocess.run([uv, "pip", "install", "-q", "-p", folder, *packages], check=True)
        (folder / "ready").touch()
    return folder


@cache
def measure(peer: str, options: str) -> dict[str, Any] | None:
    if not wanted or not DRIVERS.exists():
        return None
    folder = _environment(peer)
    command = {
        "potato": [sys.executable, "-B", "potato_peer.py", "--venv", folder],
        "curator": [folder / "bin/python", "-B", "judge_peers.py", "curator"],
    }[peer]
    done = subprocess.run([*command, *options.split()], cwd=DRIVERS, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"The driver of {peer} failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout)


def show(work: str, ours: float, theirs: float | None, peer: str, unit: str = "a second") -> None:
    """Rates, or with the unit "s" times."""
    digits = 2 if unit == "s" else 0
    line = f"{work:58} {ours:>10,.{digits}f} {unit:8}"
    if theirs is not None:
        ratio = theirs / ours if unit == "s" else ours / theirs
        line += f" {ratio:6.1f}x {peer} ({theirs:,.{digits}f})"
    print(line, flush=True)
