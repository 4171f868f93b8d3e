"""Commands that keep running: the demo, the server and its workers."""

import os
import subprocess
import sys
import tempfile
from typing import Annotated
lazy import socket

import typer
lazy from django.conf import settings
lazy from django.core.management import execute_from_command_line
lazy from django.db import connections

from jurybox.commands.terminal import say, start
from studies.errors import Refusal
lazy from jurybox import background, server
lazy from jurybox.celery import app as celery
lazy from jurybox.celery import scheduler_is_alive
lazy from jurybox.demo.study import ensure_demo
lazy from studies import accounts
lazy from studies.accounts import find_user, make_sign_in_link

app = typer.Typer()
DEFAULT_PORT = 8000


@app.command()
def demo(
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="8000, or a free one.")] = None,
    browser: Annotated[bool, typer.Option(help="Open the study in a browser.")] = True,
) -> None:
    """Start a server with a ready-made study to explore."""
    try:
        listener = server.listen("127.0.0.1", DEFAULT_PORT if port is None else port)
    except Refusal:
        if port is not None:
            raise
        listener = server.listen("127.0.0.1", 0)
    start()
    say("Preparing the demo study. Its ready-made raters are simulated.")
    owner = find_user()
    ensure_demo(owner)

    def announce() -> None:
        link = make_sign_in_link(owner)
        say("Jurybox is running; Ctrl-C stops it. This link signs you in, once:")
        print(link, flush=True)
        if browser and (
            sys.platform == "darwin" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}
        ):
            subprocess.Popen([sys.executable, "-m", "webbrowser", link], stdout=subprocess.DEVNULL)

    server.serve(listener, None, announce)


@app.command()
def serve(
    host: Annotated[
        str, typer.Option(envvar="JURYBOX_HOST", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(envvar="JURYBOX_PORT", min=0, max=65535)] = DEFAULT_PORT,
    processes: Annotated[int | None, typer.Option(min=1, help="2 to 4, by the cores.")] = None,
) -> None:
    """Start the server. Without REDIS_URL it starts its own worker too."""
    if host in server.EVERYWHERE and not os.environ.get("JURYBOX_URL"):
        say("Set JURYBOX_URL to the address that others will use; until then they are refused.")
    listener = server.listen(host, port)
    start()

    def announce() -> None:
        say(f"Jurybox is running at {accounts.public_url('studies')}")
        if accounts.nobody_has_signed_in():
            say("This link signs the administrator in, once:")
            print(accounts.make_sign_in_link(accounts.find_user()), flush=True)

    server.serve(listener, processes, announce)


@app.command()
def worker(
    threads: Annotated[int, typer.Option(min=1, help="Runs and imports at once.")] = 32,
    ping: Annotated[bool, typer.Option("--ping", help="Only check that a worker answers.")] = False,
) -> None:
    """Start a Celery worker, or without REDIS_URL the built-in one."""
    start()
    if not settings.REDIS_URL and not ping:
        background.run_built_in_worker()
        return
    host = socket.gethostname()
    if ping:
        if not celery.control.ping(pattern=f"*@{host}", matcher="glob", limit=1, timeout=5):
            raise Refusal("No Celery worker on this host answers.")
        return
    connections.close_all()
    name = f"--hostname={os.getpid()}@{host}"
    quiet = ["--without-mingle", "--without-gossip", "--loglevel=WARNING"]
    celery.worker_main(
        ["--quiet", "worker", name, "--pool=threads", f"--concurrency={threads}", *quiet]
    )


@app.command()
def beat(
    ping: Annotated[bool, typer.Option("--ping", help="Only check that it is sending.")] = False,
) -> None:
    """Start Celery's scheduler, which has workers take up whatever a dead one left."""
    start()
    if not settings.REDIS_URL:
        raise Refusal("The scheduler is for Celery, and needs REDIS_URL.")
    if ping:
        if not scheduler_is_alive():
            raise Refusal("The scheduler has sent nothing lately.")
        return
    with tempfile.TemporaryDirectory() as folder:
        celery.start(["--quiet", "beat", f"--schedule={folder}/schedule", "--loglevel=WARNING"])


@app.command(context_settings={"ignore_unknown_options": True, "help_option_names": []})
def django(arguments: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Run one of Django's own commands, such as shell or makemigrations."""
    execute_from_command_line(["jurybox django", *(arguments or [])])
