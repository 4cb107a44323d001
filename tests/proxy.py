"""A proxy on loopback, through which a well-behaved server misbehaves on demand."""

import http.client
import socket
import time
from collections.abc import Mapping
from contextlib import closing
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from tests.servers import LoopbackServer, QuietHandler

_BUFFER_BYTES = 64 << 10
_CRAWL_BYTES, _CRAWL_SECONDS = 1 << 20, 0.16


class Passing(NamedTuple):
    method: str
    name: str
    query: dict[str, str]
    headers: Mapping[str, str]


class Refusal(NamedTuple):
    status: int
    code: str = "SlowDown"
    headers: Mapping[str, object] | None = None


class FaultyProxy(LoopbackServer):
    """`fault(request)` returns None, a `Refusal`, "hang up", "stop reading", "read slowly" or "lose the reply"."""

    def __init__(self, target):
        super().__init__(_Handler)
        self.target = urlsplit(target).netloc
        assert self.target.startswith("127.0.0.1:")
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)  # Or it would hold a whole upload.

    def fail_once(self, fault, matches):
        """For the next request that matches."""
        remaining = [fault]
        self.fault = lambda request: remaining.pop() if matches(request) and remaining else None


class _Handler(QuietHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        request = Passing(self.command, url.path.rpartition("/")[2], query, self.headers)
        self.server.requests.append(request)
        fault = self.server.fault(request)
        if fault == "stop reading":
            self.server.stopping.wait(60)
        if fault in ("stop reading", "hang up"):
            self.close_connection = True
            return
        body = self._read_body(is_slow=fault == "read slowly")
        if isinstance(fault, Refusal):
            error = f"<Error><Code>{fault.code}</Code><Message>No.</Message></Error>"
            self.reply(fault.status, error.encode(), fault.headers)
            return
        with closing(http.client.HTTPConnection(self.server.target)) as connection:
            connection.request(self.command, self.path, body, dict(self.headers))
            answer = connection.getresponse()
            content = answer.read()
        if fault == "lose the reply":
            self.close_connection = True
            return
        dropped = ("transfer-encoding", "connection")
        self.reply(
            answer.status,
            content,
            {key.title(): value for key, value in answer.getheaders() if key.lower() not in dropped},
        )

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    def _read_body(self, is_slow):
        size, pieces = int(self.headers.get("Content-Length", 0)), []
        for start in range(0, size, _CRAWL_BYTES):
            time.sleep(_CRAWL_SECONDS if is_slow else 0)
            pieces.append(self.rfile.read(min(_CRAWL_BYTES, size - start)))
        return b"".join(pieces)
