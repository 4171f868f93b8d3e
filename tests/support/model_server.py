"""A local HTTP server that plays a model provider."""

import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(text, finish="stop", usage=(100, 10), **message):
    body = {"choices": [{"message": {"content": text, **message}, "finish_reason": finish}]}
    if usage:
        body["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    return 200, body, {}


def verdict(letter, reasoning="It reads better."):
    return completion(json.dumps({"reasoning": reasoning, "verdict": letter}))


def shown(request):
    """The two responses in a request made with the built-in prompt."""
    prompt = request["messages"][0]["content"]
    return [re.search(rf"<(response-{side}-\w+)>\n(.*)\n</\1>", prompt, re.S)[2] for side in "AB"]


def prefers_longer(request):
    first, second = shown(request)
    return verdict("A" if len(first) > len(second) else "B", "The longer one says more.")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.heads.append((self.path, self.headers))
        self.reply(200, {"data": [{"id": "some-model"}]}, {})

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(request)
            server.heads.append((self.path, self.headers))
            server.active += 1
            server.peak = max(server.peak, server.active)
        try:
            status, body, headers = server.answer(request)
        finally:
            with server.lock:
                server.active -= 1
        self.reply(status, body, headers)

    def reply(self, status, body, headers):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def finish_request(self, request, address):
        with suppress(ConnectionError):  # tests kill their workers
            super().finish_request(request, address)


@contextmanager
def model_server():
    """Set `answer` to a function from a request's body to (status, body, headers)."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.answer, server.lock = prefers_longer, threading.Lock()
        server.requests, server.heads, server.active, server.peak = [], [], 0, 0
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
