"""Text, tags and categories as counts of terms."""

import re
from array import array
from collections.abc import Collection, Iterable
from functools import cache
from importlib.resources import files

import numpy as np

from nextpick.data.fields import Labels
from nextpick.kernels.sparse import Sparse
from nextpick.values.numbers import caseless

_HAN = "\u3400-\u9fff"
UNSPACED = f"{_HAN}\u3040-\u30ff\uac00-\ud7af\u0e00-\u0e7f"  # with kana, Hangul and Thai
MARKS = "\u0300-\u036f\u0900-\u0dff"  # \w leaves out the vowel signs of Indian scripts
_WORD = re.compile(rf"[{UNSPACED}]+|(?:(?![{UNSPACED}])[\w{MARKS}]){{2,}}")
_ASCII_WORD = re.compile(r"\w\w+")
IS_UNSPACED, _ONE_HAN = re.compile(f"[{UNSPACED}]"), re.compile(f"[{_HAN}]")
_MARKUP = re.compile(r"</?[a-z][a-z0-9]*(?:\s[^<>]*|/)?>|&#?\w+;", re.I)
_SHORTCODE = re.compile(r"\[(?:/[a-z][\w-]*|[a-z]+_\w[^\[\]]*|[a-z][\w-]* [\w-]+=[^\[\]]*)\]")
_OF_AN_ADDRESS = re.compile(r"://|\.(?:jpe?g|png|gif|webp|avif|svg)\b", re.I)


def plain_text(text: str) -> str:
    """Return what a reader would read: no HTML, WordPress shortcode or address."""
    if "[" in text:
        text = _SHORTCODE.sub(" ", text)
    if ("<" in text or "&" in text) and _MARKUP.search(text):
        from selectolax.lexbor import LexborHTMLParser

        page = LexborHTMLParser(text)
        page.strip_tags(["script", "style"])
        text = page.text(separator=" ")
    if _OF_AN_ADDRESS.search(text):
        return " ".join(word for word in text.split() if not _OF_AN_ADDRESS.search(word))
    return text


def label_terms(name: str, field: Labels, label: str) -> list[str]:
    """Return the one term of a tag or a category, or none if it is only an address."""
    if not (label := plain_text(label).strip()):
        return []
    return [caseless(label) if field.kind == "list" else f"{name} {label}"]


@cache
def english_stop_words() -> frozenset[str]:
    """Return the words that `content` leaves out by default."""
    listed = files(__package__).joinpath("english_stop_words.txt").read_text("utf-8")
    return frozenset(listed.partition("\n")[2].split())  # the first line gives the source


def words(text: str) -> list[str]:
    """Return a text's words of two letters or more, without case.

    Chinese, Japanese, Korean and Thai become pairs of characters, since Korean attaches its
    particles and the others have no spaces. Each Han character is also a word by itself.
    """
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    found: list[str] = []
    for word in _WORD.findall(caseless(text)):
        found += in_pairs(word) if IS_UNSPACED.match(word) else [word]
    return found


def in_pairs(run: str) -> list[str]:
    """Return each pair of characters of a run without spaces, and then each Han character."""
    pairs = [run[at : at + 2] for at in range(len(run) - 1)]
    return pairs + _ONE_HAN.findall(run) if pairs else [run]


def phrases(text: str, longest: int, stop_words: Collection[str]) -> list[str]:
    """Return every run of up to `longest` words, once the stop words are taken out."""
    kept = [word for word in words(text) if word not in stop_words]
    runs = (
        " ".join(kept[at : at + size])
        for size in range(2, longest + 1)
        for at in range(len(kept) - size + 1)
    )
    return [*kept, *runs]


def counted(documents: Iterable[Iterable[str]], vocabulary: dict[str, int]) -> Sparse:
    """Return a matrix, (documents, terms), with an entry of 1 for each occurrence of a term.

    New terms are added to `vocabulary`.
    """
    columns, ends = array("i"), array("q", [0])
    for terms in documents:
        for term in terms:
            columns.append(vocabulary.setdefault(term, len(vocabulary)))
        ends.append(len(columns))
    return Sparse.of(np.diff(ends), np.array(columns), None, len(vocabulary))


def as_text(fields: Iterable[Labels], row: int) -> str:
    """Return the plain text of these fields of one item, joined by spaces."""
    return " ".join(plain_text(label) for field in fields for label in field.shown(row))
