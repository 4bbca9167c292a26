"""How far a workbook's sheets reach. The library allocates every cell up to the last filled one."""

import re
import zipfile
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

from nextpick.reading import limits

_CELL_BYTES = 64  # in the library, and again as Python's objects

# A tag that closes itself is an empty cell, which takes no room.
_EXCEL_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,4})(\d{1,9})[^<>]*(?<!/)>""")
_OPEN_TAG = re.compile(rb"<table:(?:covered-)?(table-row|table-cell|table)(\s[^<>]*)?/?>")
_REPEATS = re.compile(rb"""-repeated=["'](\d{1,18})""")


class _Extent(NamedTuple):
    height: int = 0
    width: int = 0
    stored: int = 0  # cells that the file spells out


def check_sheet_sizes(source: str, archive: zipfile.ZipFile, size: int) -> None:
    """Refuse a workbook whose sheets would take too much memory."""
    limits.check_unpacked_size(source, sum(each.file_size for each in archive.infolist()), size)
    extents: list[_Extent] = []
    for name in archive.namelist():
        if name == "content.xml":
            extents += _open_document_extents(archive.read(name))
        elif name.lower().endswith(".xml") and name.lower().startswith("xl/"):
            extents.append(_excel_extent(archive.read(name)))
    cells = sum(each.height * each.width for each in extents)
    far = max(extents, key=lambda each: each.height * each.width, default=_Extent())
    cure = f"A sheet reaches row {far.height:,} and column {far.width:,}. Delete the stray cells."
    limits.check_swelling(source, cells, sum(each.stored for each in extents), cure)
    limits.check_memory(source, cells, _CELL_BYTES)


def _excel_extent(sheet: bytes) -> _Extent:
    """The size that a sheet declares may be wrong, so the cells' own addresses are read."""
    columns, height, stored = set(), 0, 0
    for cell in _EXCEL_CELL.finditer(sheet):
        columns.add(cell[1])
        height, stored = max(height, int(cell[2])), stored + 1
    numbers = (reduce(lambda n, letter: 26 * n + letter - ord("@"), each, 0) for each in columns)
    return _Extent(height, max(numbers, default=0), stored)


def _open_document_extents(content: bytes) -> Iterator[_Extent]:
    """There a row or a cell says how often it repeats."""
    extent, row, column = _Extent(), 0, 0
    for tag in _OPEN_TAG.finditer(content):
        attributes = tag[2] or b""
        repeats = int(found[1]) if (found := _REPEATS.search(attributes)) else 1
        if tag[1] == b"table":
            yield extent
            extent, row = _Extent(), 0
        elif tag[1] == b"table-row":
            row, column = row + repeats, 0
        else:
            column += repeats
            if b"value" in attributes or b"formula" in attributes:
                extent = _Extent(row, max(extent.width, column), extent.stored + 1)
    yield extent
