"""Dates with a month's name in another language, or with words around the clock."""

import re
import time
from functools import cache, lru_cache

from nextpick.reading.headers import key
from nextpick.support.toml_files import packaged_toml

_LONGEST = 64
_ENGLISH = {"jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"}
_NAMED = re.compile(
    r"(?:[^\W\d]+(?:-[^\W\d]+)?\.?,? )?(\d\d?)(?:\.|º|er)?[ /-](?:de )?([^\W\d]{3,})\.?[ /-]"
    r"(?:del? )?(\d{4}|(?<=-)\d\d)(?: ?г\.)?"
    r"(?:,? (?:(?:um|à|às|a las?|alle|om|в|-) )?(\d\d?:\d\d.*))?",
    re.I,
)
_HOURS_WORD = re.compile(r"(?<=:\d\d) ?(?:h|hs|hrs|uhr|uur)\.?$", re.I)
_SHORT_ZONE = re.compile(r"(?:GMT|UTC) ?([+-])(\d)(:\d\d)?$")


def plain_date(text: str) -> str:
    """Return `3 de março de 2024 09:30 hs.` as `2024-03-03 09:30`, and other text as it is."""
    if len(text) > _LONGEST or text[-1:] == "Z" or (text[4:5] == "-" and len(text) in (10, 19)):
        return text
    text = _HOURS_WORD.sub("", text)
    text = _SHORT_ZONE.sub(lambda zone: f"{zone[1]}0{zone[2]}{zone[3] or ':00'}", text)
    if (match := _NAMED.fullmatch(text)) and (month := _month_of(match[2])):
        year = match[3] if len(match[3]) == 4 else time.strptime(match[3], "%y").tm_year
        plain = f"{year}-{month:02}-{match[1]:0>2} {match[4] or ''}".rstrip()
        # English names are read with more kinds of zone than a date in numbers is.
        return text if match[2].lower() in _ENGLISH and text[-1].isalpha() else plain
    return text


@lru_cache(256)
def _month_of(word: str) -> int | None:
    """A name may be cut short, as long as it fits one month only."""
    fitting = {month for name, month in _months() if name.startswith(key(word))}
    return fitting.pop() if len(fitting) == 1 else None


@cache
def _months() -> list[tuple[str, int]]:
    table = packaged_toml(__package__, "date_words.toml")
    return [
        (key(name), month)
        for names in table["months"].values()
        for month, spellings in enumerate(names.split(), 1)
        for name in spellings.split("|")
    ]
