"""The `jurybox` command. Each command loads what it needs, so that `--help` waits for nothing."""

import os
import sys

import typer
lazy from django.core.exceptions import ImproperlyConfigured
lazy from django.db import OperationalError

from jurybox.commands import (  # noqa: F401
    accounts,
    annotation,
    data,
    improving,
    judges,
    operations,
    report,
    running,
    runs,
    versions,
)
from jurybox.commands.terminal import harmless
from studies.errors import Refusal

app = typer.Typer(
    help="Find out, per task and criterion, whether an LLM judge can stand in for people.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _module in (running, accounts, data, annotation, judges, report, improving, operations):
    app.add_typer(_module.app)


def main() -> None:
    try:
        app(prog_name="jurybox")
    except Refusal as refusal:
        sys.exit(harmless(refusal))
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
    except Exception as error:
        if isinstance(error, OperationalError):
            sys.exit(f"The database cannot be used: {str(error).splitlines()[0]}")
        if isinstance(error, ImproperlyConfigured):
            sys.exit(str(error))
        raise
