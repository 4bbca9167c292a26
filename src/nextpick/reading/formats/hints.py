"""What is known of a table before it is read."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from nextpick.reading.formats.duckdb_io import Connection, fetch_columns
from nextpick.reading.table import Column

Fetch = Callable[[Connection, Sequence[str]], list[Column]]


@dataclass(frozen=True)
class Hints:
    headers: Collection[str] = ()  # that the user has named; they help to find the header row
    encoding: str | None = None
    of_events: bool = False  # so its lines may be baskets, and its objects are worth opening
    fetch: Fetch = fetch_columns  # takes the columns out of a format that has nested types
