"""Where a request comes from. A server without a key answers only programs on its own machine."""

import ipaddress
from urllib.parse import urlsplit

from starlette.types import Scope

PROXIED = "Without an API key this server does not answer through a proxy. Set NEXTPICK_API_KEY."
PROXY_HEADERS = b"forwarded", b"via", b"x-forwarded-", b"x-real-ip", b"cf-connecting-ip"


def is_loopback(host: str) -> bool:
    """Return whether a host is `localhost` or a loopback address."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def why_not_local(scope: Scope, headers: dict[bytes, bytes]) -> str | None:
    """Return why a server without a key refuses a request, or None if it does not."""
    is_passed_on = scope["path"] != "/health" and is_proxied(scope, headers)
    return _from_another_site(scope, headers) or (PROXIED if is_passed_on else None)


def is_proxied(scope: Scope, headers: dict[bytes, bytes]) -> bool:
    """Return whether a request shows signs of having come through a proxy.

    A proxy may put our own name in Host. Before 1.29.7, nginx shows only by its HTTP/1.0.
    """
    if scope["http_version"] == "1.0" or any(name.startswith(PROXY_HEADERS) for name in headers):
        return True
    # Or a browser takes a page with another address for one of ours.
    own = b"http://" + headers.get(b"host", b"") + b"/"
    is_from_own_page = headers.get(b"sec-fetch-site") == b"same-origin"
    return is_from_own_page and not headers.get(b"referer", own).startswith(own)


def _from_another_site(scope: Scope, headers: dict[bytes, bytes]) -> str | None:
    """Return why a request counts as another site's, or None if it does not.

    Without a key, a browser must not act for another site, even one that resolves to us.
    """
    host = headers.get(b"host", b"").decode("latin-1")
    try:
        named = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        named = ""
    if not is_loopback(named):
        return "Without an API key this server answers only as localhost. Set NEXTPICK_API_KEY."
    foreign = headers.get(b"origin", f"http://{host}".encode()) != f"http://{host}".encode()
    embedded = headers.get(b"sec-fetch-site", b"none") not in (b"none", b"same-origin")
    if foreign or (embedded and scope["path"] != "/"):
        return "Requests from other web sites are refused."
    return None
