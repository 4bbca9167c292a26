"""The owner's words for reasons and headings, in the place of the English ones."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from string import Formatter
from typing import Any

from nextpick.models.wording import HEADINGS, WORDING, WORDS, Count, Every, Quoted, Reason
from nextpick.support.errors import NextpickError, listing, unknown
from nextpick.support.toml_files import read_toml

ENGLISH = {"reasons": WORDING, "headings": HEADINGS, "words": WORDS}
HEADING_FACTS = "title", "value", "query", "verb", "where"


@dataclass(frozen=True)
class Wording:
    """A whole table of words. What the owner's table lacks is English."""

    reasons: Mapping[str, str]
    headings: Mapping[str, str]
    words: Mapping[str, str]

    def told(self, reason: object) -> str:
        """Return a reason in these words. A plug-in's plain text stays as it is."""
        if not isinstance(reason, Reason):
            return str(reason)
        return self.filled(self.reasons[reason.kind], reason.facts)

    def filled(self, template: str, facts: Mapping[str, Any]) -> str:
        """Return a template with its facts in these words."""
        return template.format_map({name: self._fact(name, each) for name, each in facts.items()})

    def _fact(self, name: str, fact: Any) -> Any:
        words = self.words
        if name in ("verb", "where"):
            return words.get(fact, fact)
        if isinstance(fact, Count):
            noun = words[fact.noun if fact.number == 1 else f"{fact.noun}s"]
            number = f"{int(fact.number):,}".replace(",", words["thousands separator"])
            return noun if isinstance(fact, Every) and fact.number == 1 else f"{number} {noun}"
        if isinstance(fact, Quoted):
            return fact.joined_by(words["and"])
        return self.told(fact) if isinstance(fact, Reason) else fact


USUAL = Wording(**ENGLISH)


def wording_in(source: Any) -> Wording | None:
    """Return the wording of a TOML file or a dict, or refuse one that could not be filled in."""
    if source is None or isinstance(source, Wording):
        return source
    given = read_toml(source) if isinstance(source, str | os.PathLike) else source
    if not isinstance(given, Mapping):
        raise NextpickError("wording takes a TOML file or a dict. See nextpick wording --help.")
    for part, table in given.items():
        if part not in ENGLISH or not isinstance(table, Mapping):
            raise unknown("table of a wording", part, ENGLISH)
        for key, text in table.items():
            if key not in ENGLISH[part]:
                raise unknown(f"key of [{part}]", key, ENGLISH[part])
            if not isinstance(text, str):
                raise NextpickError(f"In the wording, {key} must be text.")
            if part == "reasons":
                check_template(text, _places(WORDING[key]))
            elif part == "headings":
                check_heading(text)
    return Wording(**{part: {**usual, **given.get(part, {})} for part, usual in ENGLISH.items()})


def check_heading(template: str) -> None:
    """Refuse a heading that has other places than those which a shelf fills."""
    check_template(template, dict.fromkeys(HEADING_FACTS, ""))


def check_template(template: str, known: Mapping[str, str]) -> None:
    """Refuse a template unless each place has a known name, and that name's format or none."""
    try:
        places = [each[1:] for each in Formatter().parse(template) if each[1] is not None]
    except ValueError:
        raise NextpickError(f"In {template!r}, write a lone brace twice.") from None
    for name, form, conversion in places:
        if name not in known or conversion or form not in ("", known[name or ""]):
            choices = listing(f"{{{each}}}" for each in known) if known else "nothing"
            raise NextpickError(f"{template!r} may have only {choices} in braces.")


def english_as_toml() -> str:
    """Return the English table as a TOML file, for the owner to change."""
    lines = ["# The words of reasons and headings. A line that you delete stays as it is here."]
    for part, table in ENGLISH.items():
        lines += [
            "",
            f"[{part}]",
            *(f"{json.dumps(k)} = {json.dumps(v)}" for k, v in table.items()),
        ]
    return "\n".join(lines) + "\n"


def _places(template: str) -> dict[str, str]:
    return {name: form or "" for _, name, form, _ in Formatter().parse(template) if name}
