"""What an event's name means, by the words of `event_types.toml`."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from nextpick.data.meaning.actions import Action
from nextpick.support.toml_files import packaged_toml


class EventType(NamedTuple):
    meaning: Literal["interest", "undo", "dislike", "seen", "shown", "ignored", "unknown"]
    action: Action = Action.OTHER  # what is done, or undone
    weight: float = 0.0

    def __str__(self) -> str:
        if self.meaning == "undo":
            return f"undoes {self.action.name.lower()}"
        return f"{self.weight:g}" if self.meaning == "interest" else self.meaning

    @classmethod
    def doing(cls, action: Action) -> "EventType":
        return cls("dislike" if action is Action.DISLIKE else "interest", action, action.weight)


UNKNOWN = EventType("unknown")
IGNORED = EventType("ignored")
DELIVERY = EventType("ignored", Action.PURCHASE)  # of an order that was counted when it was placed


class _Term(NamedTuple):
    section: str  # of the table
    action: Action | None = None


# These last until they are undone, so that "un" before them makes sense.
_LASTING = {Action.CART, Action.SAVE, Action.LIKE, Action.SUBSCRIBE, Action.DISLIKE}
_VAGUE = {"unlisted", "aside", "step"}  # sections whose words may change what a name is about
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_LONGEST_NAME = 100


@lru_cache(4096)
def event_type_of(name: str) -> EventType:
    """Return what a name means. Words that pull apart, as in `return_visit`, leave it unknown."""
    terms = [term for term in _terms_in(name) if term.section != "headers"]
    sections = {term.section for term in terms}
    done, undone, alone = (
        {term.action for term in terms if term.section == section and term.action}
        for section in ("interest", "undo", "undone_alone")
    )
    if "aside" in sections and not (done or undone or "shown" in sections):
        return IGNORED
    if "doubtful" in sections or (Action.DISLIKE in done and len(done) > 1):
        return UNKNOWN
    if "reversing" in sections and (undone or ("step" in sections and Action.PURCHASE in done)):
        return UNKNOWN
    if sections & {"undo", "reversing"}:
        # What is removed need not be an item: it may be an address, or the app.
        targets = (undone | done) or (
            alone if sections.isdisjoint(_VAGUE) else alone - {Action.CART}
        )
        return EventType("undo", *targets) if len(targets) == 1 else UNKNOWN
    if "seen" in sections:
        return EventType("seen")
    if "shown" in sections:
        return UNKNOWN if done else EventType("shown")
    if done == {Action.PURCHASE}:
        return _stage_of_order(name, sections)
    # Of several actions the weakest is what happened: view_cart is a view.
    return EventType.doing(min(done)) if done else UNKNOWN


def is_doubtful(name: str) -> bool:
    """Return whether a name doubts that its action happened, as `payment_failed` does."""
    return any(term.section == "doubtful" for term in _terms_in(name))


def has_known_word(name: str) -> bool:
    """Return whether any word of a name is in the vocabulary, as `completed` and `pending` are."""
    return any(term.section != "unlisted" for term in _terms_in(name))


def action_in_header(header: str) -> Action | None:
    """Return what a column such as `quantity` or `InvoiceDate` says that its rows are."""
    terms = (term for term in _terms_in(header) if term.section in ("interest", "headers"))
    actions = {term.action for term in terms} - {Action.DISLIKE, Action.OTHER}
    return actions.pop() if len(actions) == 1 else None


def _stage_of_order(name: str, sections: set[str]) -> EventType:
    """Only a completed order is a purchase. Trackers name what comes before and after it too."""
    if sections & {"amended", "delivered"}:
        return DELIVERY if "delivered" in sections else IGNORED
    if "step" in sections:
        return EventType.doing(Action.CART)
    ends_in_buying = any(term.section == "buying" for term in _terms_in(_words(name)[-1]))
    is_completed = ends_in_buying or sections.isdisjoint(_VAGUE)
    return EventType.doing(Action.PURCHASE) if is_completed else UNKNOWN


def _terms_in(name: str) -> Iterator[_Term]:
    """Each word counts once, for the longest entry that it is a part of."""
    words = _words(name[:_LONGEST_NAME])
    unspaced = " ".join(filter(_UNSPACED.search, words))
    left = [_stems(word) for word in words if not _UNSPACED.search(word)]
    for entry, terms in _vocabulary().items():
        if _UNSPACED.search(phrase := " ".join(entry)):
            if phrase in unspaced:
                unspaced = unspaced.replace(phrase, " ")
                yield from terms
            continue
        for spelling in entry, ("".join(entry),):
            found = [next((stems for stems in left if word in stems), None) for word in spelling]
            if all(found):
                left = [stems for stems in left if stems not in found]
                yield from terms
    if left or unspaced.strip():
        yield _Term("unlisted")


def _words(name: str) -> list[str]:
    plain = unicodedata.normalize("NFKD", _CAMEL_CASE.sub(" ", name).casefold())
    plain = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", plain))
    return re.findall(r"[^\W\d_]+", plain)


def _stems(word: str) -> set[str]:
    """The word, and what it may be a form of: skipped of skip, and sharing of share."""
    stems = {word, word.removesuffix("s")}
    for ending in "ed", "ing", "es":
        if word.endswith(ending) and len(stem := word.removesuffix(ending)) > 2:
            stems |= {stem + "e", stem[:-1] if stem[-1] == stem[-2] else stem, stem}
    return stems


@cache
def _vocabulary() -> dict[tuple[str, ...], list[_Term]]:
    """The longest entries first, and otherwise in the order of the table."""
    table = packaged_toml(__package__, "event_types.toml")
    entries: dict[tuple[str, ...], list[_Term]] = {}
    for section, listed in table.items():
        by_action = listed if isinstance(listed, dict) else {"": listed}
        for action, names in by_action.items():
            term = _Term(section, Action[action.upper()] if action else None)
            for words in map(_words, names):
                entries.setdefault(tuple(words), []).append(term)
                if section == "interest" and term.action in _LASTING:
                    for undoing in (f"un{''.join(words)}",), ("un", *words):
                        entries.setdefault(undoing, []).append(_Term("undo", term.action))
    return {entry: entries[entry] for entry in sorted(entries, key=_length, reverse=True)}


def _length(entry: tuple[str, ...]) -> int:
    """In words. Where a script has no spaces, a character counts as one."""
    return sum(len(word) if _UNSPACED.match(word) else 1 for word in entry)
