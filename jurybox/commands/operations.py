"""Commands for whoever runs the installation."""

from pathlib import Path
from typing import Annotated

import typer

from jurybox.commands.terminal import harmless, say, start
lazy from jurybox import backups
lazy from studies.models import AuditEntry

app = typer.Typer()
File = Annotated[Path, typer.Argument(metavar="FILE")]


@app.command()
def backup(file: File) -> None:
    """Copy every study and account into one file, while the server runs."""
    start()
    backups.back_up(file)
    say(f"Wrote {file}. It holds workers' ids, but not the secret that opens stored keys.")


@app.command()
def restore(file: File) -> None:
    """Fill an empty installation from a backup, on either database."""
    start()
    say(f"Studies restored: {backups.restore(file)}. Runs that were under way are paused.")


@app.command()
def audit(
    study: Annotated[str | None, typer.Argument(help="It may have been deleted.")] = None,
) -> None:
    """Print who excluded people, exported identities, changed roles or deleted things."""
    start()
    entries = AuditEntry.objects.filter(study=study) if study else AuditEntry.objects.all()
    for one in entries.reverse().iterator():
        cells = (f"{one.at:%Y-%m-%dT%H:%M:%SZ}", one.actor, one.study, one.action, one.subject)
        print(harmless("\t".join(" ".join(cell.split()) for cell in cells)))
