"""Small tables of ids that commands take."""

from nextpick.arrays import look_up
from nextpick.reading import headers
from nextpick.reading.roles import only
from nextpick.reading.sources import Source, read_table
from nextpick.reading.values import as_ids


def read_id_column(source: Source, role: str) -> list[str]:
    """The distinct users or items of a table, in order."""
    table = read_table(source)
    table.note_rejections()
    candidates = headers.ranked(table.names, [*headers.EVENT_ROLES[role], "id"])
    column = table.column(only(table, role, candidates[0])[0] if candidates else 1)
    return [
        each for each in dict.fromkeys(look_up(as_ids(table, column), column.codes, "")) if each
    ]
