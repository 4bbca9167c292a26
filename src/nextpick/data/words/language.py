"""A catalogue's language, told by its stop words, and the tokens and stems that a search has."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache

from nextpick.data.fields import Field, Labels
from nextpick.data.words.terms import IS_UNSPACED, MARKS, UNSPACED, in_pairs, words

SAMPLED_TEXTS = 300  # of each field

_TOKEN = re.compile(rf"\d+(?:[./]\d+)*|[{UNSPACED}]+|(?:(?![{UNSPACED}])[^\W\d_]|[{MARKS}])+")
_ASCII_TOKEN = re.compile(r"[a-z]+|\d+(?:[./]\d+)*")
_ACCENTS = re.compile("[\u0300-\u036f]")
_SIGNS = re.compile(r"""['’]s\b|(?<=\d)(?:''|["”″'’,])""")
# Sizes and numbers are written in many ways.
_SPELLINGS = """
in inch inches, ft foot feet, lb lbs pound pounds, oz ounce ounces, gal gallon gallons,
v volt volts, w watt watts, amp amps, sq square, cu cubic, qt quart, l liter litre liters litres,
kg kilo kilos, cm centimeter centimetre, mm millimeter millimetre, 1 one, 2 two ii, 3 three iii,
4 four iv, 5 five, 6 six, 7 seven vii, 8 eight viii, 9 nine, 10 ten"""
_SAME = {each: same[0] for same in map(str.split, _SPELLINGS.split(",")) for each in same}


def language_of(fields: Iterable[Field | None]) -> str:
    """Return the ISO code of the language whose stop words these fields use most."""
    labelled = (each.labels for each in fields if isinstance(each, Labels))
    some = (labels[:: len(labels) // SAMPLED_TEXTS + 1] for labels in labelled)
    used = Counter(word for labels in some for label in labels for word in words(label[:500]))

    def evidence(language: str) -> float:
        return sum(used[word] ** 0.5 for word in stop_words_of(language) & used.keys())

    import stopwordsiso

    return max(["en", *sorted(stopwordsiso.langs())], key=evidence)


@cache
def stop_words_of(language: str) -> frozenset[str]:
    """Return a language's stop words."""
    import stopwordsiso

    return frozenset(stopwordsiso.stopwords(language))


def tokens(text: str) -> list[str]:
    """Return a text's words and numbers in order, without case or accents. "RX100" is two."""
    text = _SIGNS.sub(_spelled, text.casefold())
    if text.isascii():
        return _ASCII_TOKEN.findall(text)
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).replace("⁄", "/")
    found = _TOKEN.findall(unicodedata.normalize("NFC", bare))
    return [e for word in found for e in (in_pairs(word) if IS_UNSPACED.match(word) else [word])]


def stemmer_of(language: str) -> Callable[[list[str]], list[str]]:
    """Return the function that gives the stems of tokens. Not every language has a stemmer."""
    import Stemmer

    def stems(found: list[str]) -> list[str]:
        usual = [_SAME.get(each, each) for each in found]
        if language not in Stemmer.algorithms(aliases=True):
            return usual
        return list(
            Stemmer.Stemmer(language, 0).stemWords(usual)
        )  # one may not be shared by threads

    return stems


def _spelled(sign: re.Match[str]) -> str:
    if sign[0] == ",":  # of thousands, or else of decimals
        return "" if re.match(r"\d{3}\b", sign.string[sign.end() :]) else "."
    return "s" if sign[0].endswith("s") else " ft " if sign[0] in "'’" else " in "
