"""Keeps many HTTP requests in flight. They move on only when asked to, since a thread of their
own would fight the database's for Python's lock at every row."""

import asyncio
import re
import time
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from types import TracebackType
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx
import orjson
from yarl import URL

from judging.protocols import parsed, read_response
from judging.protocols.base import Protocol, Question, Reply, Request, Server
from judging.protocols.failures import Failure, FailureKind, Remedy
from judging.protocols.truncation import TruncationDetector

DEADLINE_SECONDS = 600
MAX_REPLY_BYTES = 8 * 2**20
MAX_WAIT_SECONDS = 3600
_NEVER_SENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
)


@dataclass(frozen=True)
class Result:
    call_id: int
    outcome: Reply | Failure
    body: str = ""


class Transport:
    def __init__(self, protocol: Protocol, server: Server) -> None:
        self._protocol, self._server = protocol, server
        self._truncation_detector = TruncationDetector(server, self._fetch_json)
        self._results: list[Result] = []
        self._arrived = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        self._tasks: dict[int, asyncio.Task[None]] = {}  # the loop holds them only weakly
        self._at_once = 0
        self.unsent: deque[tuple[int, Question]] = deque()
        self._session = self._loop.run_until_complete(_session(server.url))

    def __enter__(self) -> Transport:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._loop.run_until_complete(self._close())
        self._loop.close()

    async def _close(self) -> None:
        self.unsent.clear()
        unfinished = asyncio.all_tasks() - {asyncio.current_task()}
        for task in unfinished:
            task.cancel()
        await asyncio.gather(*unfinished, return_exceptions=True)
        await self._session.close()

    def send(self, calls: Iterable[tuple[int, Question]], at_once: int) -> None:
        """Those beyond `at_once` go out as others come back, until one of those has failed."""
        self.unsent.extend(calls)
        self._at_once = at_once
        self._fill()

    def _fill(self) -> None:
        while self.unsent and len(self._tasks) < self._at_once:
            call_id, question = self.unsent.popleft()
            self._tasks[call_id] = self._loop.create_task(self._deliver(call_id, question))

    def collect(self, patience: float) -> list[Result]:
        """All the results that have come. It waits this long for them to outnumber the unsent."""
        self._loop.run_until_complete(self._wait(patience))
        results, self._results = self._results, []
        self._arrived.clear()
        return results

    def catch_up(self) -> None:
        """Replace the calls that have come back meanwhile, and wait for no other."""
        if self.unsent:
            self._loop.run_until_complete(self._take_turns())

    async def _take_turns(self) -> None:
        for _ in range(5):  # reading an answer and sending the next call take several
            await asyncio.sleep(0)

    async def _wait(self, patience: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await self._arrived.wait()

    async def _deliver(self, call_id: int, question: Question) -> None:
        body = ""
        try:
            async with asyncio.timeout(DEADLINE_SECONDS):
                outcome, body = await self._ask(question)
        except _NEVER_SENT as error:
            cause = f"The server cannot be reached ({error})."
            outcome = Failure(cause, Remedy.RETRY, pause_at_last=True, kind=FailureKind.UNREACHABLE)
        except TimeoutError:
            cause = f"No answer came in {DEADLINE_SECONDS} seconds."
            outcome = Failure(cause, Remedy.RETRY, maybe_billed=True, kind=FailureKind.TIMEOUT)
        except Exception as error:
            # Whatever went wrong, a result must come back, or the run would wait for ever.
            cause = f"The call broke off ({type(error).__name__}: {error})."
            outcome = Failure(
                cause, Remedy.RETRY, maybe_billed=True, kind=FailureKind.CONNECTION_LOST
            )
        if isinstance(outcome, Failure):
            # aiohttp quotes a proxy's address with its password.
            message = re.sub(r"(?<=://)[^/\s]*@", "", outcome.message)
            outcome = replace(outcome, message=without_key(message, self._server))
            self._at_once = 0
        self._results.append(Result(call_id, outcome, body))
        del self._tasks[call_id]
        self._fill()
        if len(self._results) > len(self.unsent) or not self._at_once:
            self._arrived.set()

    async def _ask(self, question: Question) -> tuple[Reply | Failure, str]:
        response, text = await self._send_request(self._protocol.request(self._server, question))
        if text is None:
            cause = f"The answer is larger than {MAX_REPLY_BYTES >> 20} MB."
            kind = FailureKind.RESPONSE_TOO_LARGE
            return Failure(cause, Remedy.GIVE_UP, maybe_billed=True, kind=kind), ""
        body = parsed(text)
        outcome = read_response(self._protocol, response.status, text, body)
        if isinstance(outcome, Reply):
            return await self._truncation_detector.check_reply(question, outcome, body), text
        return _apply_retry_headers(outcome, response.headers), text

    async def _send_request(self, request: Request) -> tuple[aiohttp.ClientResponse, str | None]:
        """POST `request`, or GET it if it has no body. The text is None above `MAX_REPLY_BYTES`."""
        async with self._session.request(
            "POST" if request.body else "GET",
            URL(request.url, encoded=True),
            data=orjson.dumps(request.body) if request.body else None,
            headers={"Content-Type": "application/json", **request.headers},
            allow_redirects=False,  # or the key could go elsewhere
        ) as response:
            content = bytearray()
            async for chunk in response.content.iter_any():
                content += chunk
                if len(content) > MAX_REPLY_BYTES:
                    return response, None
        # Providers quote a refused key back, and whatever they say may reach a page.
        return response, without_key(content.decode("utf-8-sig", errors="replace"), self._server)

    async def _fetch_json(self, request: Request) -> tuple[int, object]:
        """For the checks of a reply. A network error there must not discard the reply."""
        try:
            response, text = await self._send_request(request)
        except aiohttp.ClientError:
            return HTTPStatus.BAD_GATEWAY, None
        return response.status, parsed(text or "")


def _apply_retry_headers(failure: Failure, headers: Mapping[str, str]) -> Failure:
    if failure.remedy != Remedy.RETRY:
        return failure
    if headers.get("x-should-retry") == "false":
        return replace(failure, remedy=Remedy.GIVE_UP)
    delays = [delay for delay in (failure.wait, _asked_wait(headers)) if delay is not None]
    return replace(failure, wait=min(max(delays), MAX_WAIT_SECONDS) if delays else None)


async def _session(url: str) -> aiohttp.ClientSession:
    """httpx scans its pool on every request, and slows down badly as connections grow."""
    address, proxies = urlsplit(url), getproxies()
    # Found here and once, since aiohttp would look for it in a thread for each request.
    proxy = proxies.get(address.scheme) or proxies.get("all")
    return aiohttp.ClientSession(
        # Many servers close a connection after five idle seconds.
        connector=aiohttp.TCPConnector(
            limit=0, keepalive_timeout=4, ssl=httpx.create_ssl_context()
        ),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(connect=20),
        proxy=None if not proxy or proxy_bypass(address.netloc) else _with_scheme(proxy),
    )


def _with_scheme(proxy: str) -> str:
    return proxy if "://" in proxy else f"http://{proxy}"


def without_key(text: str, server: Server) -> str:
    # A placeholder such as "x" or "EMPTY" is no secret, and blanking it would damage replies.
    return text.replace(server.key, "[key]") if len(server.key) >= 8 else text


def _asked_wait(headers: Mapping[str, str]) -> float | None:
    try:
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        elif (written := headers["retry-after"])[:1].isalpha():
            seconds = parsedate_to_datetime(written).timestamp() - time.time()
        else:
            seconds = float(written)
    except KeyError, ValueError:
        return None
    return seconds if seconds >= 0 else None
