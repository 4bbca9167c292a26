"""Which of an item's terms are worth quoting in a reason: subjects, and no filler words."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nextpick.data.entities import Catalogue
from nextpick.data.fields import Labels
from nextpick.data.words.language import language_of, stop_words_of
from nextpick.data.words.terms import english_stop_words, label_terms, plain_text, words

REMEMBERED_ITEMS = 2000
PROSE = 0.15  # of a text's words are fillers, at least, unless it is a list of keywords

# Words of titles that say nothing of their subject.
_OF_TITLES = "meet meets versus feat presents part vol volume season movie special specials edition"
_BEFORE_A_NOUN = re.compile("an?|the|his|her|its|their|your|of|for|with|in|on|at|from")
_TOKEN = re.compile(r"\w+|[^\w\s'’-]")
_VERB = re.compile(r".*(?:[^su]s|ed|ing)")
_NAME = re.compile(r"(?<=[\w,] )[A-ZÄÖÜ][^\W\dA-Z]+")  # a capital inside a sentence
_SHORT = re.compile(r"[a-z]{1,2}|[\d ]+")


class Terms(NamedTuple):
    """The terms of one item that a reason may quote."""

    shown: set[str]  # all that a customer can read, but for filler words
    subjects: set[str]  # those of them that say what the item is about


class Quotes:
    """Finds the terms to quote in one catalogue, whose language says which words are fillers."""

    def __init__(self, items: Catalogue, fields: Iterable[str]) -> None:
        of_language = stop_words_of(language_of(map(items.fields.get, fields)))
        self._fillers = {*of_language, *english_stop_words(), *_OF_TITLES.split()}
        self.remembered: dict[object, Terms] = {}  # to be cleared when an item's words change

    def terms(self, items: Catalogue, fields: tuple[str, ...], item: int) -> Terms:
        """Return the terms of these fields of an item."""
        if terms := self.remembered.get((item, fields)):
            return terms
        if len(self.remembered) > REMEMBERED_ITEMS:
            self.remembered.clear()
        shown, subjects = set[str](), set[str]()
        for name in fields:
            if not isinstance(field := items.fields[name], Labels):
                continue
            for label in field.shown(item):
                shown.update(own := words(text := plain_text(label)))
                if field.kind != "text":
                    subjects.update(label_terms(name, field, label))
                elif name != items.title_field and self._is_prose(own):
                    own = words(" ".join([*_nouns(text), *_NAME.findall(text)]))
                subjects.update(filter(self._says_something, own))
        terms = self.remembered[item, fields] = Terms((shown - self._fillers) | subjects, subjects)
        return terms

    def _is_prose(self, text: list[str]) -> bool:
        return sum(word in self._fillers for word in text) >= PROSE * len(text)

    def _says_something(self, word: str) -> bool:
        return word not in self._fillers and not _SHORT.fullmatch(word)


def _nouns(text: str) -> Iterator[str]:
    """Yield the last word of each English noun phrase, such as "florist" in "a shy florist"."""
    tokens, stops, noun, is_open = _TOKEN.findall(text.lower()), english_stop_words(), "", False
    for token, following in zip([*tokens, "."], [*tokens[1:], ".", "."], strict=False):
        is_verb = noun and following.isalnum() and _VERB.fullmatch(token)
        if is_open and token.isalnum() and token not in stops and not is_verb:
            noun = token
            continue
        yield noun
        noun, is_open = "", bool(_BEFORE_A_NOUN.fullmatch(token))
