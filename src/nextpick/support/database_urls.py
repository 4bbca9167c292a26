"""Database URLs, taken apart so that no piece of a password passes for a host or a table.

People paste passwords as they are. SQLAlchemy would end one at its first `@`, and print the rest.
"""

import os
import re
from typing import TYPE_CHECKING
from urllib.parse import quote

from nextpick.support.errors import NextpickError

if TYPE_CHECKING:
    from sqlalchemy import URL

_SCHEME = re.compile(r"[\w+]{2,}://")
_FILE = re.compile(r"(sqlite|duckdb)(\+\w+)?:///")  # a path follows, which may hold any sign
_HARMLESS = re.compile(
    "host|port|dbname|user|service|driver|charset|encrypt|ssl_?(mode|ca|cert|rootcert|verify_.*)",
    re.I,
)

# The password is the shortest that leaves a well-formed place after it.
_URL = re.compile(
    r"""(?P<scheme>[\w+]+://)
    (?: (?P<user>[^:/?]*?) (?: :(?P<password>.*?) )?? @ )??
    (?P<place> (?: \[[^/?@]+\] | [\w.,%\\-]* ) (?: :\d+ )? (?: /[^?@\#]* )? )
    (?P<options> \? (?: [\w.-]+=.* )? )?""",
    re.VERBOSE | re.DOTALL,
)

# A query may hold `#` and `@` just as a password may, so it is known by how it starts.
_BEFORE_QUERY = re.compile(r"#(?=[\s(]*(?:(?:select|with|values)\b|(?:--|/\*)\s)|[^#@]*\Z)", re.I)


def is_url(address: str) -> bool:
    return _SCHEME.match(address) is not None


def split_query(address: str) -> tuple[str, str]:
    """The URL, and the table or query that follows its `#`."""
    mark = re.search("#", address) if _FILE.match(address) else _BEFORE_QUERY.search(address)
    return (address[: mark.start()], address[mark.end() :]) if mark else (address, "")


def parse_url(url: str) -> "URL":
    from sqlalchemy import make_url

    if _FILE.match(url):
        return make_url(url)
    if (parts := _URL.fullmatch(url)) is None:
        raise NextpickError(
            "Cannot read the database URL. Write postgresql://USER:PASSWORD@HOST/NAME."
        )
    login = (quote(each, safe="%") for each in parts.group("user", "password") if each is not None)
    who = "" if parts["user"] is None else ":".join(login) + "@"
    options = (parts["options"] or "").replace("@", "%40")
    return make_url(parts["scheme"] + who + parts["place"] + options)


def public_name(url: "URL") -> str:
    """Without the options, since any of them may be a secret."""
    return url.set(query={}).render_as_string(hide_password=True)


def recordable(address: str) -> str:
    """With a mark in the place of the password, and with only the options that hold no secret."""
    url, query = split_query(address)
    if file := _FILE.match(url):
        text = file[0] + os.path.abspath(url[file.end() :])  # noqa: PTH100 - options may follow
    else:
        parsed = parse_url(url)
        harmless = {name: each for name, each in parsed.query.items() if _HARMLESS.fullmatch(name)}
        parsed = parsed.set(password="-") if "password" in parsed.query else parsed
        text = parsed.set(query=harmless).render_as_string(hide_password=True)
    return text + (f"#{query}" if query else "")


def with_password(recorded: str, password: str | None) -> str:
    """Without one, the driver looks where it usually does, such as in ~/.pgpass."""
    return recorded.replace(":***@", f":{quote(password, safe='')}@" if password else "@", 1)


def without_password(text: str) -> str:
    """A path as it is. Text that ends in a URL, such as `--items=URL#TABLE`, fit to be shown."""
    if (scheme := _SCHEME.search(text)) is None or not re.search("[@?]", text):
        return text
    url, query = split_query(text[scheme.start() :])
    try:
        name = public_name(parse_url(url)) + (f"#{query}" if query else "")
    except ValueError:
        name = f"{scheme[0]}***"
    return text[: scheme.start()] + name
