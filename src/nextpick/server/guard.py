"""Who may ask, and how much they may send. It runs before anything else reads a request."""

import asyncio
import hmac
from math import ceil
from weakref import WeakValueDictionary

from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextpick.server import dashboard_files
from nextpick.server.browsers import NOT_PUBLIC, Browser
from nextpick.server.messages import LARGEST_BODY
from nextpick.server.origins import is_proxied, why_not_local
from nextpick.server.rate_limits import client_at, client_named
from nextpick.server.routes.widget import SCRIPT_PATH, STOREFRONT_FILES
from nextpick.server.tokens import user_of
from nextpick.support.errors import log

# They hold no data, and so need no key.
OPEN_PATHS = frozenset(
    [*dashboard_files.BY_PATH, *STOREFRONT_FILES, SCRIPT_PATH, "/health", "/openapi.json"]
)
PUBLIC_ROUTES = frozenset(
    [
        ("GET", "/v1/recommend"),
        ("POST", "/v1/recommend"),
        ("POST", "/v1/shelves"),
        ("GET", "/v1/similar"),
        ("POST", "/v1/similar"),
        ("GET", "/v1/search"),
        ("POST", "/v1/events"),
    ]
)
SIGNING_IN = "POST", "/v1/users/merge"  # which a token may do too
MOST_FROM_A_BROWSER = 2**16  # bytes in a body
NOT_FORWARDED = (
    "A proxy passes on browsers' requests without X-Forwarded-For, so all of them share one "
    "client's limits. Have it add that header."
)


class Refusal(Exception):
    """A status, a message and, for a 429, the seconds to wait."""

    def __init__(self, status: int, detail: str, wait: float = 0) -> None:
        self.status, self.detail, self.wait = status, detail, wait

    @classmethod
    def check_wait(cls, seconds: float) -> None:
        """Raise a 429 if a client has to wait."""
        if seconds:
            raise cls(429, "Too many requests. Try again after Retry-After seconds.", seconds)


class Guard:
    """Middleware that refuses a request for its key, its origin, its rate, or its body."""

    def __init__(self, app: ASGIApp, key: str | None, public_key: str | None) -> None:
        self.app, self._key = app, (key or "").encode()
        self._public_key = public_key and public_key.encode()
        # A client's requests take turns, so that at most one of them is ahead of anyone else's.
        self._turns = WeakValueDictionary[int, asyncio.Lock]()
        self._has_warned = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        # A redirect would lead from a proxy's https to this server's http.
        scope["path"] = scope["path"].rstrip("/") or "/"
        headers, served = dict(scope["headers"]), scope["app"].state.queue.served
        browser, has_key = self._caller(scope, headers, served.token_secret)
        try:
            if browser is None or scope["path"] in OPEN_PATHS:
                # Any page may load the widget, which then says that it needs keys.
                is_local_only = not self._key and scope["path"] != SCRIPT_PATH
                if is_local_only and (why := why_not_local(scope, headers)):
                    raise Refusal(403, why)
                if browser:
                    await asyncio.sleep(served.limits.hold(browser.client))
                return await self.app(scope, await _read(scope, headers, receive), send)
            if not has_key:
                raise Refusal(
                    401, "Send a key, or a token that holds, as Authorization: Bearer KEY."
                )
            route = scope["method"], scope["path"]
            if route not in PUBLIC_ROUTES and not (browser.user and route == SIGNING_IN):
                raise Refusal(403, NOT_PUBLIC)
            scope["browser"], client = browser, browser.client
            size = int(headers.get(b"content-length", MOST_FROM_A_BROWSER * (route[0] == "POST")))
            Refusal.check_wait(served.limits.wait_to_ask(client, min(size, MOST_FROM_A_BROWSER)))
            receive = await _read(scope, headers, receive)
            async with self._turns.setdefault(client, asyncio.Lock()):
                Refusal.check_wait(served.limits.overdue(client))
                return await self.app(scope, receive, send)
        except ClientDisconnect:
            return None
        except Refusal as refusal:
            if browser:
                await asyncio.sleep(served.limits.hold(browser.client))
            more = {
                401: {"WWW-Authenticate": "Bearer"},
                429: {"Retry-After": str(ceil(refusal.wait))},
            }
            answer = JSONResponse(
                {"detail": refusal.detail}, refusal.status, more.get(refusal.status)
            )
            return await answer(scope, receive, send)

    def _caller(
        self, scope: Scope, headers: dict[bytes, bytes], secret: str
    ) -> tuple[Browser | None, bool]:
        """Return the browser that is asking, or None for the owner, and whether its key holds."""
        given = headers.get(b"x-api-key") or headers.get(b"authorization", b"").partition(b" ")[2]
        if not self._key or hmac.compare_digest(given, self._key):
            return None, True
        is_public = bool(self._public_key and hmac.compare_digest(given, self._public_key))
        if given and not is_public and (user := user_of(given, secret)):
            return Browser(client_named(user, self._key), user), True
        is_unnamed = is_public and b"x-forwarded-for" not in headers
        if is_unnamed and not self._has_warned and is_proxied(scope, headers):
            self._has_warned = True
            log.warning(NOT_FORWARDED)
        return Browser(client_at((scope["client"] or [""])[0], self._key)), is_public


async def _read(scope: Scope, headers: dict[bytes, bytes], receive: Receive) -> Receive:
    """Read a body that is JSON and within its limit, and return a function that gives it again."""
    if scope["method"] != "POST":
        return receive
    most = MOST_FROM_A_BROWSER if "browser" in scope else LARGEST_BODY
    body, more, size = bytearray(), True, int(headers.get(b"content-length", 0))
    while more and size <= most:  # a body in chunks announces no length
        if (message := await receive())["type"] == "http.disconnect":
            raise ClientDisconnect
        body += message.get("body", b"")
        more, size = message.get("more_body", False), max(size, len(body))
    if size > most:
        status = 422 if "browser" in scope else 413
        raise Refusal(status, f"The body is over the limit of {most:,} bytes. Send it in parts.")
    if not headers.get(b"content-type", b"").lower().startswith(b"application/json"):
        raise Refusal(415, "Send JSON, with Content-Type: application/json.")
    return _replaying(bytes(body))


def _replaying(body: bytes) -> Receive:
    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    return receive
