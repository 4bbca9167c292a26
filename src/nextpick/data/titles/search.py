"""Finding an item by its title, however that is spelled."""

import re
import unicodedata

from nextpick.support.arrays import Texts

_ASIDES = re.compile(r"(?:, (?:the|an?))?(?: \([^()]*\))*$", re.I)  # as in "Matrix, The (1999)"


def plain_title(title: str) -> str:
    """Return a title in lower case, without accents or punctuation."""
    letters = unicodedata.normalize("NFKD", title.casefold())
    return " ".join(re.findall(r"[^\W_]+", re.sub("[\u0300-\u036f]", "", letters)))


def bare_title(title: str) -> str:
    """Return a plain title without its article and asides.

    So "The Matrix" and "Matrix, The (1999)" give the same.
    """
    return re.sub("^(?:the|an?) ", "", plain_title(without_asides(title)))


def without_asides(title: str) -> str:
    """Return a title without the asides in brackets at its end, or an article such as ", The"."""
    return _ASIDES.sub("", title[:200])


class TitleIndex:
    """An index from the plain and bare forms of titles to the positions of their items."""

    def __init__(self, titles: Texts) -> None:
        self._bare: list[str] = []
        self._by_plain: dict[str, list[int]] = {}
        self._by_bare: dict[str, list[int]] = {}
        for row, title in enumerate(titles.tolist()):
            self.put(row, None, title)

    def put(self, row: int, before: str | None, title: str) -> None:
        """Index an item's title in the place of `before`, which is None for a new last item."""
        if before is not None:
            self._by_plain[plain_title(before) or before].remove(row)
            self._by_bare[self._bare[row]].remove(row)
        self._bare[row : row + 1] = [bare_title(title) or title]
        self._by_plain.setdefault(plain_title(title) or title, []).append(row)
        self._by_bare.setdefault(self._bare[row], []).append(row)

    def matches(self, text: str, titles: Texts) -> list[int]:
        """Return the positions of the items called `text`, by the strictest test that finds any.

        The tests are: exactly, in any case, as plain titles, and as bare titles.
        """
        similar = self._by_plain.get(plain_title(text) or text, [])
        caseless = [row for row in similar if titles[row].casefold() == text.casefold()]
        exact = [row for row in caseless if titles[row] == text]
        return exact or caseless or similar or self._loosely(text, titles)

    def _loosely(self, text: str, titles: Texts) -> list[int]:
        """Return the items with the text's bare title, and with any year or aside that it has."""
        if not any(map(str.isalpha, text)):  # an unknown id must not find a film called 1984
            return []
        asides = set(plain_title(" ".join(re.findall(r"\(([^()]*)\)", text[:200]))).split())
        rows = self._by_bare.get(bare_title(text), [])
        return [row for row in rows if asides <= set(plain_title(titles[row]).split())]
