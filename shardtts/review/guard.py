"""Keeping out the machine's other users, and the other sites that the browser has open.

The token is the first part of every path. In a cookie it would also go to every other server on localhost.
"""

import re
import secrets

from flask import Flask, Response, request

# With any port, as an SSH tunnel may have another.
_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:[0-9]+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def guard(app: Flask, token: str) -> None:
    @app.before_request
    def refuse_strangers() -> Response | None:
        refusal = _refusal(token)
        return Response(refusal, 403, mimetype="text/plain") if refusal else None

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response


def _refusal(token: str) -> str | None:
    host = request.headers.get("Host", "")
    if not _LOOPBACK.fullmatch(host):  # Another site can point its own name at this machine.
        return "This page is only served as localhost or 127.0.0.1. From another machine, use an SSH tunnel."
    if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
        return "Requests from other sites are refused."
    given = request.path.removeprefix("/").partition("/")[0]
    if not secrets.compare_digest(given.encode(errors="replace"), token.encode()):
        return "Open the whole address that `shardtts review` printed. It has a new token at each start."
    return None
