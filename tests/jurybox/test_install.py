"""Jurybox as a user installs it: outside the checkout, with nothing of the tests' environment."""

import shutil
import subprocess
import sys

import pytest

from tests.support.site import BIN, ROOT, Site, browser_client


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture
def source(tmp_path):
    """A repository of the working tree, so that uncommitted changes are tested too."""
    copy = tmp_path / "source"
    for name in run(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT
    ).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    who = [
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.org",
        "-c",
        "commit.gpgsign=false",
    ]
    for command in (["init"], ["add", "."], [*who, "commit", "-m", "Snapshot"]):
        run("git", *command, cwd=copy)
    return copy


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_demo_works_when_installed(tmp_path, source, way):
    target = f"git+{source.as_uri()}"
    if way == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", source)
        (target,) = (tmp_path / "dist").glob("*.whl")
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    install = [BIN / "pip", "--python", venv, "install", "--no-compile"]
    run(*install, "--constraint", ROOT / "requirements.lock", target, cwd=tmp_path)
    shutil.rmtree(source)
    with Site(tmp_path / "elsewhere", command=venv / "bin" / "jurybox") as site:
        site.serve("--no-browser", command="demo")
        client = browser_client(base_url=site.url)
        assert "Writing in a stated style" in client.get(site.printed_link()).text
        assert "careful-judge" in client.get("/studies/demo/results/").text
        for path in ("/static/base.css", "/api/", "/studies/demo/data/export/?what=labels"):
            assert client.get(path).status_code == 200
