"""What the commands share: starting Django, and talking to the person at the terminal."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
lazy from django.conf import settings
lazy from rich import progress
lazy from rich.console import Console
lazy from rich.progress import Progress

from studies.errors import Refusal
lazy from jurybox import database
lazy from studies.access import operator_study
lazy from studies.models import Study

StudySlug = Annotated[str, typer.Argument(metavar="STUDY", help="The study's short name.")]


def start() -> None:
    database.start()
    if settings.REDIS_URL:
        import jurybox.celery  # noqa: F401


def open_study(slug: str) -> Study:
    start()
    return operator_study(slug)


def harmless(text: object) -> str:
    """Names and messages come from files and providers, and must not drive the terminal."""
    return re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", str(text))


def say(message: object) -> None:
    """Standard output is for data alone."""
    print(harmless(message), file=sys.stderr, flush=True)


def progress_bars() -> Progress:
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        redirect_stdout=False,
    )


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeError:
        raise Refusal(f"{path} is not UTF-8 text.") from None


def given(arguments: dict[str, Any], but: tuple[str, ...] = ()) -> dict[str, Any]:
    """The options that were set, for a schema to check as it would a request."""
    return {
        name: value for name, value in arguments.items() if value is not None and name not in but
    }
