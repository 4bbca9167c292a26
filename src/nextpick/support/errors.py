"""What nextpick tells its user: one error type for their mistakes, and notes."""

import difflib
import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger("nextpick")

_notes: ContextVar[list[str] | None] = ContextVar("notes", default=None)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class NextpickError(ValueError):
    """A mistake in the user's input. The message names the cause and the cure."""


class NoRows(NextpickError):
    """A table has a header and nothing else."""


class Refused(NextpickError):
    """A retraining found that its model should not replace the one being served."""


def note(message: str) -> None:
    """Tell the user something that they should know but that does not stop the work."""
    if (collected := _notes.get()) is None:
        log.warning(printable(message))
    else:
        collected.append(message)


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """Yield a list that collects the notes made inside the block, in the place of the log."""
    notes: list[str] = []
    token = _notes.set(notes)
    try:
        yield notes
    finally:
        _notes.reset(token)


def printable(text: str) -> str:
    """Spell out control characters, so that text from a file cannot drive a terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def listing(names: Iterable[object], most: int = 12) -> str:
    """Return up to `most` names joined by commas, and then how many more there are."""
    words = [str(name) for name in names]
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def plural(count: int, noun: str) -> str:
    """Return a count with its noun, as in "1 item" and "1,200 items"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unknown(what: str, name: str, choices: Iterable[str]) -> NextpickError:
    """Return the error for a name that is not among the choices, with the nearest or a list."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if near := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        cure = f"Did you mean {by_folded[near[0]]!r}?"
    else:
        cure = f"Choose from: {listing(by_folded.values(), 30)}." if by_folded else "There is none."
    return NextpickError(f"Unknown {what} {name!r}. {cure}")


def missing_extra(what: str, extra: str) -> NextpickError:
    """Return the error that says how to install the extra that a feature needs."""
    return NextpickError(
        f"{what} needs the {extra} extra. In nextpick's folder, run: pip install '.[{extra}]'"
    )


@contextmanager
def naming(what: str) -> Iterator[None]:
    """Put `what` before the message of an error that is raised inside."""
    try:
        yield
    except NextpickError as error:
        raise type(error)(f"{what} {error}") from None
