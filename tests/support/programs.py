"""Finds the programs that tests need. As a script, installs those that are missing."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jurybox-tests"
# For each program: its package in Debian, Homebrew and conda-forge.
PACKAGES = {
    "postgres": ("postgresql", "postgresql@17", "postgresql"),
    "redis-server": ("redis-server", "redis", "redis-server"),
    "chromium": ("chromium", "chromium", None),
    "docker-compose": (None, "docker-compose", "docker-compose"),
    "ollama": (None, "ollama", "ollama=*=cpu*"),
}


def find(name):
    folders = [
        *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
        *os.get_exec_path(),
        *Path("/opt/homebrew/opt").glob("postgresql*/bin"),
        CACHE / name / "bin",
    ]
    names = ("chromium", "chromium-browser", "google-chrome") if name == "chromium" else (name,)
    found = (shutil.which(one, path=os.pathsep.join(map(str, folders))) for one in names)
    return next(filter(None, found), None)


def advice(name):
    debian, brew, conda = PACKAGES[name]
    if sys.platform == "darwin":
        command = f"brew install {brew}"
    elif debian:
        command = f"sudo apt-get install {debian}"
    else:
        command = f"micromamba create -p {CACHE / name} -c conda-forge '{conda}'"
    return f"{name} is missing. Install it with: {command}"


def need(name):
    """The program's path. Without it a test is skipped, except in CI, where it fails."""
    if path := find(name):
        return path
    if os.environ.get("CI") == "true":
        pytest.fail(advice(name), pytrace=False)
    pytest.skip(advice(name))


def _succeeds(*command):
    return shutil.which(command[0]) and not subprocess.call(command, stdin=subprocess.DEVNULL)


def _ways_to_install(name):
    debian, brew, conda = PACKAGES[name]
    if debian and shutil.which("apt-get"):
        sudo = [] if os.geteuid() == 0 else ["sudo", "-n"]
        apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-y"]
        if _succeeds(*apt, "update"):
            yield [*apt, "--no-install-recommends", "install", debian]
    if sys.platform == "darwin":
        yield ["brew", "install", brew]
    for tool in ("micromamba", "mamba", "conda") if conda else ():
        yield [
            tool,
            "create",
            "-qy",
            "-p",
            CACHE / name,
            "--override-channels",
            "-c",
            "conda-forge",
            conda,
        ]


def install(name):
    if not find(name) and not any(_succeeds(*way) and find(name) for way in _ways_to_install(name)):
        print(f"{advice(name)}\nThe tests that need it will not run.", file=sys.stderr)


if __name__ == "__main__":
    for program in sys.argv[1:]:
        install(program)
