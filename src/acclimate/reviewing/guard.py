"""Who may use the page: only someone who has its address, from this machine, and not through another site."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HOSTS = ("127.0.0.1", "localhost", "[::1]")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; style-src-attr 'unsafe-inline'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """The token starts every path. A cookie would not do, as browsers send it to every port of a host.

    A browser is started with the `ticket` instead, which works once, because any user can read its command line.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token
        self.ticket = secrets.token_urlsafe(24)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        await (self._own_answer(scope) or self._app)(scope, receive, send_with_headers)

    def _own_answer(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host, own = headers.get("host", ""), f"http://{headers.get('host')}"
        name, _, port = host.rpartition(":")  # An SSH tunnel may arrive from any port.
        if not (host in _HOSTS or (name in _HOSTS and port.isdecimal())) or headers.get("origin", own) != own:
            return PlainTextResponse("This page answers only to 127.0.0.1 and localhost, and to no other site.", 403)
        given = scope["path"].removeprefix("/").partition("/")[0].encode(errors="replace")
        if secrets.compare_digest(given, self.ticket.encode()):
            self.ticket = secrets.token_urlsafe(24)
            return RedirectResponse(f"/{self._token}/")
        if not secrets.compare_digest(given, self._token.encode()):
            return PlainTextResponse("Open the whole address that `acclimate review` printed when it started.", 403)
        return None
