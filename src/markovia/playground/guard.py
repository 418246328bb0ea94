"""Keeps other websites, and oversized requests, away from the server."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from markovia.playground import limits

# By name, since a site can point its own name at this machine. Any port, so that `ssh -L` works.
_OWN_HOST = re.compile(r"(?:127\.0\.0\.1|localhost)(?::\d+)?")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def refusal(message: str, status: int = 400) -> JSONResponse:
    return JSONResponse({"error": message.encode(errors="backslashreplace").decode()}, status)


class Guard:
    """Middleware that refuses on the headers alone, before any of the body is read."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = _objection(Headers(scope=scope)) or self.app
        await answer(scope, receive, send_with_headers)


def _objection(headers: Headers) -> JSONResponse | None:
    host = headers.get("host", "")
    if not _OWN_HOST.fullmatch(host):
        return refusal("the playground answers only at 127.0.0.1 or localhost", 403)
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return refusal("the playground answers only its own page", 403)
    if "transfer-encoding" in headers:
        return refusal("a request must state its length", 411)
    if int(headers.get("content-length", 0)) > limits.MAX_BYTES:
        return refusal(f"the playground takes at most {limits.MAX_BYTES / 1e6:g} MB at a time", 413)
    return None
