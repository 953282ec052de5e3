"""Let in only the browser that was given the key, and only the page's own requests.

Browsers send a host's cookies to every port, so any other local server that the user visits would
receive ours and could replay it. The cookie is therefore bound to a random path, under which all
pages live and which no other site is ever told.
"""

import re
from collections.abc import Awaitable, Callable
from secrets import compare_digest, token_hex, token_urlsafe

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from cxp.web.templating import render

STATIC = "/static"
_COOKIE = "cxp-ui"
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port: it may be forwarded
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
        " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",  # what is forgotten must not live on in the browser's cache
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # under no-referrer, our own forms would send no Origin
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Secrets:
    """All of them end with the process. `on_spent` is called once `key` has been replaced."""

    def __init__(self, on_spent: Callable[[], None]) -> None:
        self.key, self.cookie, self.csrf = (token_urlsafe(24) for _ in range(3))
        self.base = f"/{token_hex(12)}"
        self._on_spent = on_spent

    def spend(self, key: str) -> bool:
        if not same(key, self.key):
            return False
        self.key = token_urlsafe(24)
        self._on_spent()
        return True


def same(given: str, secret: str) -> bool:
    return compare_digest(given.encode(errors="replace"), secret.encode())


async def guard(
    secrets: Secrets, request: Request, serve: Callable[[Request], Awaitable[Response]]
) -> Response:
    response = _intercept(secrets, request) or await serve(request)
    response.headers.update(HEADERS)
    return response


def _intercept(secrets: Secrets, request: Request) -> Response | None:
    """The answer to a request that may not go on to the pages."""
    path = request.scope["path"]
    if not _LOOPBACK.fullmatch(request.headers.get("host", "")):
        return _refusal(403, "This page answers only at 127.0.0.1 and localhost.")
    if path.startswith(f"{STATIC}/"):
        return None
    if (request.method, path) == ("GET", "/") and "key" in request.query_params:
        return _enter(secrets, request)
    inside = same(path[: len(secrets.base)], secrets.base)
    if not inside or not same(request.cookies.get(_COOKIE, ""), secrets.cookie):
        return _refusal(401, "This page opens with a one-time key.")
    if _is_foreign(request):
        return _refusal(403, "This request came from another site.")
    return None


def _enter(secrets: Secrets, request: Request) -> Response:
    if not secrets.spend(request.query_params["key"]):
        return _refusal(401, "This key is wrong, or has been used already.")
    home = f"{secrets.base}/"
    response: Response = RedirectResponse(home, 303)
    if request.headers.get("sec-fetch-site") == "cross-site":
        # From a link in a web terminal, a redirect would arrive without the Strict cookie.
        response = HTMLResponse(render("enter.html", home=home))
    response.set_cookie(_COOKIE, secrets.cookie, path=home, httponly=True, samesite="strict")
    return response


def _is_foreign(request: Request) -> bool:
    """To SameSite another port is the same site, so the origin is checked as well."""
    own = f"http://{request.headers['host']}"
    unstated = own if request.method in ("GET", "HEAD") else None
    site = request.headers.get("sec-fetch-site", "none")
    return request.headers.get("origin", unstated) != own or site not in ("none", "same-origin")


def _refusal(status: int, reason: str) -> Response:
    return HTMLResponse(render("locked.html", reason=reason), status)
