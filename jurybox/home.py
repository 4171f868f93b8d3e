"""The folder that holds an installation's database, uploads and generated secret."""

import os
import secrets
from pathlib import Path

from filelock import FileLock

HOME = Path(os.environ.get("JURYBOX_HOME") or "~/.jurybox").expanduser().resolve()
_ADDRESS = HOME / "address"


def create() -> None:
    HOME.mkdir(mode=0o700, parents=True, exist_ok=True)


def generated_secret() -> str:
    path = HOME / "secret"
    with FileLock(HOME / "secret.lock"):
        path.touch(mode=0o600)
        if not path.read_text():
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text()


def remember_address(url: str) -> None:
    """Let commands in another terminal print links to the port that the server really uses."""
    create()
    _ADDRESS.write_text(url)


def last_address() -> str:
    return _ADDRESS.read_text() if _ADDRESS.exists() else "http://127.0.0.1:8000"
