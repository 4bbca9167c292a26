"""RSS and Atom feeds, and so Google Merchant's XML, as a table with a row for each item."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from nextpick.reading.formats.frames import text_column
from nextpick.reading.limits import check_memory, check_swelling, check_width
from nextpick.reading.table import Table
from nextpick.support.errors import NextpickError

_ROOTS, _ENTRIES = ("rss", "feed", "RDF"), ("{*}item", "{*}entry")
_MERCHANT = "http://base.google.com/ns/1.0"
_USUAL_NAMES = {"guid": "id", "pubDate": "published", "encoded": "content"}
_OTHERWISE = {"id": "link", "published": "updated"}
_LISTS = "category", "product_type", "subject"


def is_xml(path: Path) -> bool:
    """Return whether a file starts as XML does, in UTF-8 or UTF-16."""
    with path.open("rb") as file:
        start = file.read(512).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    return start.startswith((b"<?xml", b"<rss", b"<feed", b"<rdf:RDF", b"<!DOCTYPE rss"))


def read_feed(source: str, path: Path) -> Table:
    """Return a feed's items. Nothing that it refers to is fetched, and no entity is expanded."""
    from lxml import etree

    cells: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    lines: list[int] = []
    with path.open("rb") as file:
        entries = etree.iterparse(
            file, tag=_ENTRIES, resolve_entities=False, remove_comments=True, remove_pis=True
        )
        try:
            for _, entry in entries:
                if not lines:
                    _check_document(source, entry.getroottree())
                for name, value in _values(entry):
                    cells[name][len(lines)].append(value)
                lines.append(entry.sourceline)
                check_width(source, len(cells))
                check_memory(source, len(cells) * len(lines), cell_bytes=100)
                entry.clear()
        except etree.XMLSyntaxError as error:
            raise NextpickError(f"{source} is not valid XML: {error.msg}.") from None
    if not lines:
        _check_document(source, entries.root.getroottree())
    check_swelling(source, len(cells) * len(lines), path.stat().st_size, "Give items fewer fields.")

    def cell(name: str, row: int) -> str:
        values = cells[name].get(row) or cells.get(_OTHERWISE.get(name, ""), {}).get(row)
        if values and name in _LISTS:
            return json.dumps(values, ensure_ascii=False)
        return values[0] if values else ""

    names = dict.fromkeys([*(name for name, other in _OTHERWISE.items() if other in cells), *cells])
    columns = [text_column(name, (cell(name, row) for row in range(len(lines)))) for name in names]
    return Table(source, "XML feed", columns, np.array(lines))


def _check_document(source: str, tree: Any) -> None:
    if (declared := tree.docinfo.internalDTD) is not None and declared.entities():
        raise NextpickError(f"{source} declares XML entities, which no feed needs. Remove them.")
    if _name(tree.getroot()) not in _ROOTS:
        raise NextpickError(
            f"{source} is XML, but no RSS, Atom or Google Merchant feed. Save it as CSV or JSON."
        )


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _values(entry: Any) -> Iterator[tuple[str, str]]:
    """Yield each field's name and value. Of two with one name, Google's own comes first."""
    for child in sorted(entry.iterchildren("*"), key=lambda each: _MERCHANT not in each.tag):
        name = _USUAL_NAMES.get(_name(child), _name(child))
        if child.get("url") and child.get("type", "image").startswith("image"):
            yield "image_link", child.get("url")
        elif len(child) and child.get("type") != "xhtml":  # such as an author, or a shipping rate
            yield from (
                (f"{name}.{_name(each)}", each.text)
                for each in child.iterchildren("*")
                if each.text
            )
        elif child.get("rel", "alternate") == "alternate":
            yield (
                name,
                "".join(child.itertext()).strip() or child.get("href", child.get("term", "")),
            )
