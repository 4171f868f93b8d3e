"""The web server, with the built-in worker beside it when there is no Redis."""

import os
import socket
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter
lazy from django.conf import settings
lazy from django.core.wsgi import get_wsgi_application
lazy from django.db import connections
lazy from django.template import engines
lazy from django.urls import get_resolver

from jurybox import home, logs
from studies.errors import Refusal

EVERYWHERE = ("0.0.0.0", "::")


def listen(host: str, port: int) -> socket.socket:
    """Bind before Django starts, because the settings need the address that was really got."""
    six = ":" in host
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if six else socket.AF_INET
        )
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise Refusal(f"Cannot listen on {host}, port {port}: {cause}.") from None
    name = "127.0.0.1" if host in EVERYWHERE else f"[{host}]" if six else host
    if not os.environ.get("JURYBOX_URL"):
        os.environ["JURYBOX_URL"] = f"http://{name}:{listener.getsockname()[1]}"
    home.remember_address(os.environ["JURYBOX_URL"])
    return listener


class _Supervisor(Arbiter):
    """Keeps the built-in worker alive as it does the web processes."""

    background: subprocess.Popen[bytes] | None = None

    def manage_workers(self) -> None:
        super().manage_workers()
        if not settings.REDIS_URL and not (self.background and self.background.poll() is None):
            # -P keeps a file such as analysis.py in the current folder from shadowing ours.
            self.background = subprocess.Popen([sys.executable, "-P", "-m", "jurybox", "worker"])

    def stop(self, graceful: bool = True) -> None:
        if self.background:
            self.background.terminate()
        super().stop(graceful)


class _Gunicorn(BaseApplication):
    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        super().__init__()

    def run(self) -> None:
        _Supervisor(self).run()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        # Loading these before the fork spares each process a slow first request.
        engines.all()
        get_resolver().url_patterns  # noqa: B018
        return get_wsgi_application()


def serve(listener: socket.socket, processes: int | None, when_ready: Callable[[], None]) -> None:
    def ready(arbiter: Any) -> None:
        # Gunicorn's own lines go the same way as ours.
        arbiter.log.error_log.handlers, arbiter.log.error_log.propagate = [], True
        logs.tell_of_audited_actions()
        when_ready()
        connections.close_all()  # a connection must not cross the fork
        # After each statement a thread that holds a database lock waits this long for Python's.
        sys.setswitchinterval(0.0002)

    _Gunicorn(
        {
            "bind": f"fd://{listener.detach()}",
            "workers": processes or min(max(os.cpu_count() or 1, 2), 4),
            "worker_class": "gthread",
            "threads": 8,
            "keepalive": 30,
            "graceful_timeout": 5,
            "preload_app": True,
            "control_socket_disable": True,
            "loglevel": "warning",
            "when_ready": ready,
        }
    ).run()
