"""Conditions such as `price < 5` and `genre has Comedy`: parsed, never evaluated as code."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from nextpick.data.fields import Field, Labels, Numbers
from nextpick.support.arrays import Bools, Floats
from nextpick.support.errors import NextpickError, note, unknown
from nextpick.values.dates import DAY
from nextpick.values.kinds import NUMERIC
from nextpick.values.numbers import caseless

LONGEST_CONDITION = 100_000

_OPERATOR = re.compile(
    r"<=|>=|!=|==|[=<>]"
    r"|(?<=\s)(?:(?:not in|in|has|lacks|near)(?=\s|$)|is(?=\s+(?:known|blank)\b))",
    re.I,
)
_AND = re.compile(r"(?<=\s)and(?=\s)", re.I)
_LISTED = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|([^,]*))\s*(?:,|$)""")
_ORDERINGS = ("<", "<=", ">", ">=")
_LONGEST_FIELD = 300


@dataclass(frozen=True)
class Condition:
    """A test of one field, such as `price < 5`, with its value as it was written."""

    field: str
    operator: str
    value: str

    def __str__(self) -> str:
        return f"{self.field} {self.operator} {self.value}"

    @property
    def choices(self) -> list[str]:
        """The values compared with: several after `in`, otherwise one."""
        if self.operator not in ("in", "not in"):
            quoted = len(self.value) > 1 and self.value[0] == self.value[-1] in "'\""
            return [self.value[1:-1] if quoted else self.value]
        listed = ("".join(groups).strip() for groups in _LISTED.findall(self.value))
        return [choice for choice in listed if choice]

    def holds(self, fields: Mapping[str, Field], quiet: bool = False) -> Bools:
        """Return a mask of the rows that meet the condition.

        A blank meets only `!=`, `not in`, `lacks` and `is blank`. Unless `quiet`, a label that no
        row has gives a note.
        """
        field = fields[self.field]
        if self.operator == "near":
            raise NextpickError(f"'{self}' can only be a preference. Use < and > to filter.")
        if self.operator == "is":
            return field.known == (self.value.lower() == "known")
        if isinstance(field, Numbers):
            matched = self._match_numbers(field)
        else:
            matched = self._match_labels(field, quiet)
        return ~matched if self.operator in ("!=", "not in", "lacks") else matched

    def undecided(self, fields: Mapping[str, Field]) -> Bools:
        """Return a mask of the rows that cannot be judged, since their field is blank."""
        return ~fields[self.field].known & (self.operator != "is")

    def closeness(self, fields: Mapping[str, Field]) -> Floats:
        """Return how well each row meets the condition, from 0 to 1.

        Only `near` gives values in between. It gives a half at the field's usual deviation.
        """
        field = fields[self.field]
        if self.operator != "near":
            return self.holds(fields).astype(np.float64)
        if not isinstance(field, Numbers):
            raise NextpickError(f"'near' needs a number or a date, and {self.field} is neither.")
        known = field.values[~np.isnan(field.values)]
        if not len(known):
            return np.zeros(len(field))
        deviations = np.abs(known - np.median(known))
        usual = np.median(deviations) or deviations.mean() or 1.0
        distance = np.abs(field.values - np.mean(self._span(field, self.choices[0])))
        return np.nan_to_num(usual / (usual + distance))

    def _span(self, field: Numbers, text: str) -> tuple[float, float]:
        """Return the lowest and highest value that `text` means. The date 2010 spans a year."""
        parsed, _, example = NUMERIC[field.kind]
        if np.isnan(start := parsed(text, "point", None)):
            raise NextpickError(
                f"In '{self}', {text!r} is not a {field.kind}. Write one like {example}."
            )
        if field.kind != "date" or ":" in text:
            return start, start
        if re.fullmatch(r"[12]\d{3}(-\d\d)?", text, re.A):
            following = np.datetime64(text) + 1
            return start, float(following.astype("datetime64[s]").astype(np.int64)) - 1e-3
        return start, start + DAY - 1e-3

    def _match_numbers(self, field: Numbers) -> Bools:
        if self.operator in ("has", "lacks"):
            raise NextpickError(f"{self.field} is a {field.kind}. Use = != < <= > >= or in.")
        values, matched = field.values, np.zeros(len(field), bool)
        for low, high in (self._span(field, choice) for choice in self.choices):
            match self.operator:
                case "<":
                    matched |= values < low
                case "<=":
                    matched |= values <= high
                case ">":
                    matched |= values > high
                case ">=":
                    matched |= values >= low
                case _:
                    matched |= (values >= low) & (values <= high)
        return matched

    def _match_labels(self, field: Labels, quiet: bool) -> Bools:
        if self.operator in _ORDERINGS:
            raise NextpickError(
                f"{self.field} is a {field.kind} field, so '{self}' has no meaning. "
                "Use = != in has or lacks."
            )
        wanted = frozenset(map(caseless, self.choices))
        if self.operator in ("has", "lacks") and field.kind != "list":
            phrase = _as_whole_words(next(iter(wanted)))
            labels = field.labels_that(phrase, phrase.search)
        else:
            labels = field.labels_that(wanted, wanted.__contains__)
        if not quiet and not labels.any():
            near = field.labels if field.kind != "text" and len(field.labels) < 5000 else ()
            hint = f" {unknown(self.field, self.choices[0], near)}" if len(near) else ""
            note(f"In '{self}', no row has that value.{hint}")
        return field.rows_with(labels)


def parse_conditions(conditions: str | Iterable[str], fields: Collection[str]) -> list[Condition]:
    """Parse conditions on the named fields. One text may join several with "and"."""
    names = {name.casefold(): name for name in fields}
    parsed = []
    for text in [conditions] if isinstance(conditions, str) else conditions:
        if len(text) > LONGEST_CONDITION:
            raise NextpickError(f"A condition may have {LONGEST_CONDITION:,} characters at most.")
        start = 0
        for joint in _AND.finditer(text):
            # "title = Pride and Prejudice" is one condition: no field follows its "and".
            if _find_operator(text[joint.end() : joint.end() + _LONGEST_FIELD], names):
                parsed.append(_parse_one(text[start : joint.start()].strip(), names))
                start = joint.end()
        parsed.append(_parse_one(text[start:].strip(), names))
    return parsed


def named_fields(text: str) -> list[str]:
    """Return the field names in a text of conditions, for use where any name is allowed."""
    found = ((part, _OPERATOR.search(part)) for part in _AND.split(text))
    return [part[: operator.start()].strip() for part, operator in found if operator]


def all_hold(
    conditions: Iterable[Condition], fields: Mapping[str, Field], rows: int, quiet: bool = False
) -> Bools:
    """Return a mask, of length `rows`, of the rows that meet all the conditions."""
    kept = np.ones(rows, bool)
    for condition in conditions:
        kept &= condition.holds(fields, quiet)
    return kept


def _find_operator(text: str, names: Mapping[str, str]) -> tuple[str, re.Match[str]] | None:
    for operator in _OPERATOR.finditer(text[:_LONGEST_FIELD]):
        if name := names.get(text[: operator.start()].strip().strip("\"'`").casefold()):
            return name, operator
    return None


def _parse_one(text: str, names: Mapping[str, str]) -> Condition:
    if found := _find_operator(text, names):
        name, operator = found
        symbol = operator[0].lower().replace("==", "=")
        condition = Condition(name, symbol, text[operator.end() :].strip())
        stray = re.search(
            r"^[=<>]|\s(?:and|or)\s+(\w+)\s*(?:[=<>]|!=|has\s|lacks\s|is (?:known|blank))",
            condition.value,
        )
        if stray and stray[1] and stray[1].casefold() not in names:
            raise unknown("field", stray[1], names.values())
        if stray and stray[1] and condition.value[0] not in "'\"":
            raise NextpickError(
                f"There is no 'or'. For any of several values, write '{name} in A,B'."
            )
        is_whole = symbol != "is" or condition.value.lower() in ("known", "blank")
        is_plain = not stray or condition.value[0] in "'\""
        if condition.value and condition.choices and is_whole and is_plain:
            return condition
    elif (first := _OPERATOR.search(text)) and text[: first.start()].strip():
        raise unknown("field", text[: first.start()].strip(), names.values())
    raise NextpickError(
        f"Cannot read the condition {text!r}. Write FIELD OP VALUE, where OP is one of "
        "= != < <= > >= in has lacks, as in 'price < 5' or 'type in TV,Movie'. Or write FIELD "
        "is known, or FIELD is blank."
    )


def _as_whole_words(phrase: str) -> re.Pattern[str]:
    # Only Latin letters and digits bound a word: Chinese and Japanese have no spaces.
    return re.compile(rf"(?<![a-z0-9]){re.escape(phrase)}(?![a-z0-9])")
