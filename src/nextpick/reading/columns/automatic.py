"""Rows that no person chose: a crawler's, and those of what played by itself."""

import re
from functools import lru_cache

from nextpick.reading import headers
from nextpick.reading.columns import evidence
from nextpick.reading.columns.roles import Roles, free_names
from nextpick.reading.columns.values import as_ratings
from nextpick.reading.table import Column, Table
from nextpick.support.arrays import Bools, flags, look_up

CRAWLED, AUTOPLAYED = "from crawlers", "autoplayed"

_AUTOPLAY = re.compile(r"auto[ _-]?play(ed)?(: user action: none.*)?", re.I)
_PROMOTION = re.compile(r"(?i:.*trailer|teaser|hook|promo|promotional|preview|recap|bumper)")
# ua-parser lacks these, and takes for crawlers the libraries with which a shop's server may track.
_OWNS_UP = re.compile(r"([Bb]ot|[Ss]pider|[Cc]rawler)[/;)]|Headless|Lighthouse|-Google|\+https?:")
_LIBRARY = re.compile(r"Java|Python|PHP|WordPress|Apache|Go-http|libwww|okhttp", re.I)


def find_automatic(table: Table, roles: Roles) -> None:
    """Give the role `automatic` to the columns that can tell such rows."""
    if "automatic" in roles:
        return
    if found := [name for name in free_names(table, roles) if _tells(table.column(name))]:
        roles["automatic"] = found
        table.reasons["automatic"] = "as it tells the rows that no person chose"


def drop_automatic(table: Table, roles: Roles) -> None:
    """Leave out and count the rows that those columns mark."""
    for name in roles.get("automatic", []):
        column = table.column(name)
        marked, fate = _marks(table, column)
        table.drop(look_up(marked, column.codes, False), fate)


def _tells(column: Column) -> bool:
    if headers.means(column.name, "crawled", "autoplayed"):
        return len(column.values) <= 3
    if not column.is_text:
        return False
    is_short = len(column.values) <= evidence.MOST_EVENT_TYPES
    return _holds_agents(column) or (is_short and any(_autoplays(column)))


def _marks(table: Table, column: Column) -> tuple[Bools, str]:
    """Which values mark a row, and as what."""
    if _holds_agents(column):
        # Without their versions, few agents differ, and each takes hundreds of patterns.
        if CRAWLED not in column.readings:
            agents = (re.sub(r"\d+", "1", str(each)[:400]) for each in column.values)
            column.readings[CRAWLED] = flags(map(_is_crawler, agents))
        return column.readings[CRAWLED], CRAWLED
    fate = CRAWLED if headers.means(column.name, "crawled") else AUTOPLAYED
    return _autoplays(column) | (as_ratings(table, column) == 1), fate


def _holds_agents(column: Column) -> bool:
    are_browsers = (str(cell).startswith("Mozilla/") for cell in column.sample(50))
    return headers.means(column.name, "user_agent") or evidence.mostly(are_browsers)


def _autoplays(column: Column) -> Bools:
    pattern = _PROMOTION if headers.means(column.name, "video_type") else _AUTOPLAY
    return flags(pattern.fullmatch(str(each)) for each in column.values)


@lru_cache(2**14)
def _is_crawler(agent: str) -> bool:
    from ua_parser import parse_device

    if _LIBRARY.match(agent):
        return False
    return bool(_OWNS_UP.search(agent) or ((d := parse_device(agent)) and d.family == "Spider"))
