"""An installation driven from outside, by its real command and over HTTP."""

import csv
import io
import json
import os
import re
import subprocess
import sys
import uuid
from contextlib import ExitStack
from pathlib import Path

import httpx
import psycopg

from tests.support import servers

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(sys.executable).parent
TLS = httpx.create_ssl_context()


def browser_client(**options):
    return httpx.Client(follow_redirects=True, timeout=120, verify=TLS, trust_env=False, **options)


def new_database(cluster):
    name = f"site_{uuid.uuid4().hex}"
    with psycopg.connect(cluster, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{cluster.rpartition('/')[0]}/{name}"


class Site(ExitStack):
    def __init__(self, folder, cluster=None, command=BIN / "jurybox"):
        super().__init__()
        folder.mkdir(exist_ok=True)
        self.folder, self.command, self.port = folder, command, servers.free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = os.environ | {
            "JURYBOX_HOME": str(folder / "home"),
            "JURYBOX_URL": self.url,
            "DATABASE_URL": new_database(cluster) if cluster else "",
            "PATH": f"{Path(command).parent}{os.pathsep}{os.environ['PATH']}",
        }
        self.log = folder / "log"

    def attempt(self, *arguments, **options):
        command = [self.command, *map(str, arguments)]
        return subprocess.run(
            command, env=self.env, cwd=self.folder, capture_output=True, text=True, **options
        )

    def run(self, *arguments):
        done = self.attempt(*arguments)
        assert done.returncode == 0, done.stderr + done.stdout
        return done.stdout.strip()

    def refusal(self, *arguments):
        done = self.attempt(*arguments)
        assert done.returncode != 0
        assert "Traceback" not in done.stderr
        return done.stderr

    def start(self, *arguments, program=None):
        log = self.enter_context(self.log.open("ab"))
        command = [program or self.command, *arguments]
        return self.enter_context(
            servers.running(command, env=self.env, cwd=self.folder, stdout=log, stderr=log)
        )

    def serve(self, *arguments, command="serve"):
        process = self.start(command, "--port", self.port, *arguments)
        self.wait_until_up(process)
        return process

    def wait_until_up(self, process):
        servers.wait_for(
            lambda: process.poll() is not None or servers.listening(self.port), "the server"
        )
        assert process.poll() is None, self.log.read_text()
        assert browser_client().get(f"{self.url}/healthz").status_code == 200

    def printed_link(self):
        return servers.wait_for(
            lambda: re.search(r"http\S+/sign-in/\S+", self.log.read_text()), "a link"
        )[0]

    def api(self):
        headers = {"Authorization": f"Bearer {self.run('token')}"}
        return self.enter_context(browser_client(base_url=f"{self.url}/api/v1/", headers=headers))

    def report(self, study, *conventions):
        return json.loads(self.run("report", study, "--json", *conventions))

    def labels(self, study, *options):
        return list(
            csv.DictReader(io.StringIO(self.run("export", study, *options).lstrip("\ufeff")))
        )
