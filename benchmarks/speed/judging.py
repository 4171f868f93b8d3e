"""Judge calls that take 200 ms each, every one recorded. As for the peer, imports are not timed."""

import asyncio
import multiprocessing
import socket
import subprocess
import sys
import time
from contextlib import suppress

import orjson

from benchmarks.speed import peers, workload
from benchmarks.speed.workload import CRITERIA, DATABASES, Place
from tests.support.site import ROOT
lazy from judging import connections, judges, runs, worker
lazy from jurybox.commands.terminal import open_study

CALLS, LATENCY = 10_000, 0.2


def _play_provider(listener: socket.socket) -> None:
    each = {"reasoning": "It reads better.", "verdict": "A"}
    said = {f"q{n + 1}_{key}": each[key] for n in range(len(CRITERIA)) for key in each}
    choice = {"message": {"content": orjson.dumps(said).decode()}, "finish_reason": "stop"}
    body = orjson.dumps(
        {"choices": [choice], "usage": {"prompt_tokens": 850, "completion_tokens": 20}}
    )
    reply = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)

    async def serve_one(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                await reader.readexactly(int(head.lower().split(b"content-length:")[1].split()[0]))
                await asyncio.sleep(LATENCY)
                writer.write(reply)

    async def serve() -> None:
        await (await asyncio.start_server(serve_one, sock=listener, backlog=1024)).serve_forever()

    asyncio.run(serve())


def _time_a_run(url: str, at_once: int) -> float:
    study = open_study("study")
    spec = judges.JudgeSpec(connections.connect("mock", "openai", url), "m", together=True)
    judge = judges.add_judge(study, f"at-{at_once}", spec)
    began = time.perf_counter()
    worker.work_on_run(runs.start_runs(study, [judge], at_once, attended=True)[0].pk)
    took = time.perf_counter() - began
    assert study.labels.filter(rater=judge.rater, choice__gte=0).count() == CALLS * len(CRITERIA)
    return took


def compare(place: Place) -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    provider = multiprocessing.Process(target=_play_provider, args=[listener], daemon=True)
    provider.start()
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    file = workload.write_lines(place.folder / "pairs.jsonl", workload.pairs(CALLS // 2))
    for database in DATABASES:
        with place.site(database) as site:
            site.run("import", "study", workload.write_questions(site.folder), file)
            for at_once in (256, 1024):
                curator = peers.measure("curator", f"--calls {CALLS} --connections {at_once}")
                command = [sys.executable, "-m", __name__, url, str(at_once)]
                rate = CALLS / float(subprocess.check_output(command, env=site.env, cwd=ROOT))
                work = (
                    f"judge calls, {at_once} at once, {database} ({rate * LATENCY / at_once:.0%} "
                    "of the limit)"
                )
                peers.show(work, rate, curator and curator["calls_per_s"], "Curator")
    provider.terminate()


if __name__ == "__main__":
    print(_time_a_run(sys.argv[1], int(sys.argv[2])))
