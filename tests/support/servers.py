"""Real servers on free loopback ports."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.support.programs import need


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, what, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def kill(process):
    """The process and all its children, with no chance to tidy up."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextmanager
def running(command, **options):
    process = subprocess.Popen(list(map(str, command)), start_new_session=True, **options)
    try:
        yield process
    finally:
        kill(process)


class Address(str):
    """A server's URL. Inside `with address.down():` the server has crashed."""


@contextmanager
def postgres(durable=False):
    """The URL of a new cluster's first database."""
    programs, port = Path(need("postgres")).resolve().parent, free_port()
    folder = tempfile.mkdtemp(prefix="jurybox-postgres-")
    options = {"cwd": folder, "stdout": subprocess.DEVNULL, "check": True}
    if os.geteuid() == 0:  # PostgreSQL refuses to run as root
        shutil.chown(folder, "nobody")
        options["user"] = "nobody"
    settings = f"-p {port} -h 127.0.0.1 -k {folder} -N 300" + ("" if durable else " -F")
    control = [programs / "pg_ctl", "-D", "data", "-l", "log"]
    try:
        initdb = [programs / "initdb", "-D", "data", "-U", "jurybox", "-A", "trust", "-N"]
        subprocess.run([*initdb, "-E", "UTF8", "--no-locale"], **options)
        subprocess.run([*control, "-o", settings, "start"], **options)

        @contextmanager
        def down():
            subprocess.run([*control, "-m", "immediate", "stop"], **options)
            yield
            subprocess.run([*control, "-o", settings, "start"], **options)

        address = Address(f"postgresql://jurybox@127.0.0.1:{port}/postgres")
        address.down = down
        try:
            yield address
        finally:
            subprocess.run([*control, "-m", "immediate", "stop"], **options)
    finally:
        shutil.rmtree(folder)


@contextmanager
def redis():
    port = free_port()
    command = [need("redis-server"), "--port", port, "--bind", "127.0.0.1", "--save", ""]
    with ExitStack() as stack:

        def start():
            stack.enter_context(running(command, stdout=subprocess.DEVNULL))
            wait_for(lambda: listening(port), "Redis")

        @contextmanager
        def down():
            stack.close()
            yield
            start()

        address = Address(f"redis://127.0.0.1:{port}/0")
        address.down = down
        start()
        yield address
