"""An annotator who sends what the page's script sends, at so little cost that many fit on a core."""

import re
import uuid
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

_FIELD = re.compile(r'<input type="(hidden|radio)" name="(\w+)"[^>]*? value="([^"]*)"')


class BareBrowser:
    def __init__(self, link):
        parts = urlsplit(link)
        self.path, self.cookies, self.page = parts.path, {}, ""
        self.identifier = uuid.uuid4().hex
        self.connection = HTTPConnection(parts.hostname, parts.port, timeout=60)

    def send(self, form=None):
        """Raises ConnectionError unless the server acknowledges it."""
        headers = {
            "Cookie": "; ".join(map("=".join, self.cookies.items())),
            "Content-Type": "application/x-www-form-urlencoded",
            "X-Requested-With": "fetch",
        }
        try:
            self.connection.request(
                "POST" if form else "GET", self.path, form and urlencode(form).encode(), headers
            )
            response = self.connection.getresponse()
            page = response.read().decode()
        except Exception as error:
            self.connection.close()
            raise ConnectionError(repr(error)) from None
        if response.status != 200:
            raise ConnectionError(f"status {response.status}")
        for cookie in response.headers.get_all("Set-Cookie", []):
            self.cookies.update([cookie.partition(";")[0].split("=", 1)])
        self.page = page

    def form(self):
        """With the last option of each question."""
        return {name: value for _, name, value in _FIELD.findall(self.page)}

    def start(self):
        self.send()
        identity = {"identifier": self.identifier} if 'name="identifier"' in self.page else {}
        self.send(self.form() | identity | {"start": ""})

    def answer(self):
        self.send(self.form())
