"""Conditions such as `price < 5` and `genre has Comedy`: parsed, never evaluated as code."""

import re
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from nextpick.data.fields import Field, Labels, Numbers
from nextpick.data.rules.references import Reference, Scope, reference_in, seconds_from_now
from nextpick.support.arrays import Bools, Floats
from nextpick.support.errors import NextpickError, note, unknown
from nextpick.values.dates import DAY
from nextpick.values.kinds import NUMERIC
from nextpick.values.numbers import AmbiguousValues, caseless

LONGEST_CONDITION = 100_000

_OPERATOR = re.compile(
    r"<=|>=|!=|==|[=<>]"
    r"|(?<=\s)(?:(?:not in|in|has|lacks|near)(?=\s|$)|is(?=\s+(?:known|blank)\b))",
    re.I,
)
_AND = re.compile(r"(?<=\s)and(?=\s)", re.I)
_LISTED = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|([^,]*))\s*(?:,|$)""")
_ORDERINGS = ("<", "<=", ">", ">=")
_NEGATIONS = ("!=", "not in", "lacks")
_LONGEST_FIELD = 300


@dataclass(frozen=True)
class Condition:
    """A test of one field, such as `price < 5`, with its value as it was written."""

    field: str
    operator: str
    value: str
    meant: tuple[float | str, ...] | None = None  # by a reference, once it is bound; () is unknown

    def __str__(self) -> str:
        return f"{self.field} {self.operator} {self.value}"

    @property
    def reference(self) -> Reference | None:
        """The field of another item or of the user that it compares with, if any."""
        return reference_in(self.value)

    @property
    def choices(self) -> list[str]:
        """The values compared with: several after `in`, otherwise one."""
        if self.meant is not None:
            return list(map(str, self.meant))
        if self.reference:
            raise NextpickError(
                f"'{self}' can only be a condition on the items of a list. To mean that very "
                "text, put it in quotes."
            )
        if self.operator not in ("in", "not in"):
            quoted = len(self.value) > 1 and self.value[0] == self.value[-1] in "'\""
            return [self.value[1:-1] if quoted else self.value]
        listed = ("".join(groups).strip() for groups in _LISTED.findall(self.value))
        return [choice for choice in listed if choice]

    def bound(self, scope: Scope, fields: Mapping[str, Field]) -> "Condition":
        """Return the condition with the values that `now`, `this.X` or `user.X` has in a scope."""
        if (reference := self.reference) is None:
            offset = seconds_from_now(self.value)
            if offset is None or fields[self.field].kind != "date":
                return self
            return replace(self, meant=((time.time() if scope.at is None else scope.at) + offset,))
        if reference.whose == "this" and reference.name.casefold() not in map(str.casefold, fields):
            raise unknown("field", reference.name, fields)
        source, own = scope.field_of(reference), fields[self.field]
        if source is None:
            return replace(self, meant=())
        if isinstance(source, Numbers) and isinstance(own, Numbers):
            return replace(self, meant=tuple(np.unique(source.values[source.known]).tolist()))
        labels = sorted({each for row in range(len(source)) for each in source.shown(row)})
        if isinstance(own, Numbers):  # a visitor's id is no seller's number
            numbers = (NUMERIC[own.kind].parsed(each, "point", "day-first") for each in labels)
            return replace(self, meant=tuple(float(each) for each in numbers if each == each))
        return replace(self, meant=tuple(labels))

    def holds(self, fields: Mapping[str, Field]) -> Bools:
        """Return a mask of the rows that meet the condition.

        A blank meets only `!=`, `not in`, `lacks` and `is blank`.
        """
        field = fields[self.field]
        if self.operator == "near":
            raise NextpickError(f"'{self}' can only be a preference. Use < and > to filter.")
        if self.operator == "is":
            return field.known == (self.value.lower() == "known")
        if isinstance(field, Numbers):
            matched = self._match_numbers(field)
        else:
            matched = field.rows_with(self._labels(field))
        return ~matched if self.operator in _NEGATIONS else matched

    def note_strange_value(self, fields: Mapping[str, Field]) -> None:
        """Make a note if it names a label that no row has."""
        field = fields[self.field]
        is_plain = self.operator not in ("is", "near") and not self.reference
        if is_plain and isinstance(field, Labels) and not self._labels(field).any():
            near = field.labels if field.kind != "text" and len(field.labels) < 5000 else ()
            hint = f" {unknown(self.field, self.choices[0], near)}" if len(near) else ""
            note(f"In '{self}', no row has that value.{hint}")

    def undecided(self, fields: Mapping[str, Field]) -> Bools:
        """Return a mask of the rows that cannot be judged, since their field is blank."""
        return ~fields[self.field].known & (self.operator != "is")

    def closeness(self, fields: Mapping[str, Field]) -> Floats:
        """Return how well each row meets the condition, from 0 to 1.

        Only `near` gives values in between. It gives a half at the field's usual deviation.
        """
        field = fields[self.field]
        if self.operator != "near":
            self.note_strange_value(fields)
            return self.holds(fields).astype(np.float64)
        if not isinstance(field, Numbers):
            raise NextpickError(f"'near' needs a number or a date, and {self.field} is neither.")
        known = field.values[~np.isnan(field.values)]
        if not len(known) or not (spans := self._spans(field)):
            return np.zeros(len(field))
        deviations = np.abs(known - np.median(known))
        usual = np.median(deviations) or deviations.mean() or 1.0
        distance = np.abs(field.values - np.mean(spans))
        return np.nan_to_num(usual / (usual + distance))

    def _spans(self, field: Numbers) -> list[tuple[float, float]]:
        if self.meant is None:
            return [self._span(field, choice) for choice in self.choices]
        return [(float(each), float(each)) for each in self.meant]

    def _span(self, field: Numbers, text: str) -> tuple[float, float]:
        """Return the lowest and highest value that `text` means. The date 2010 spans a year."""
        parsed, _, example = NUMERIC[field.kind]
        if field.kind == "date" and (offset := seconds_from_now(text)) is not None:
            return (moment := time.time() + offset), moment
        try:
            start = parsed(text, "point", None)
        except AmbiguousValues:  # whose advice is for reading a file
            raise NextpickError(
                f"In '{self}', {text!r} can be read in two ways. Write it like {example}."
            ) from None
        if np.isnan(start):
            raise NextpickError(
                f"In '{self}', {text!r} is not a {field.kind}. Write one like {example}"
                + (", or now - 48h." if field.kind == "date" else ".")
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
        for low, high in self._spans(field):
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

    def _labels(self, field: Labels) -> Bools:
        if self.operator in _ORDERINGS:
            raise NextpickError(
                f"{self.field} is a {field.kind} field, so '{self}' has no meaning. "
                "Use = != in has or lacks."
            )
        if self.operator in ("has", "lacks") and field.kind != "list" and self.choices:
            phrases = _as_whole_words(map(caseless, self.choices))
            return field.labels_that(phrases, phrases.search)
        return field.labels_among(self.choices)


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
    """Return a mask, of length `rows`, of the rows that meet all the conditions.

    Unless `quiet`, a label that no row has gives a note.
    """
    kept = np.ones(rows, bool)
    for condition in conditions:
        kept &= condition.holds(fields)
        if not quiet:
            condition.note_strange_value(fields)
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
        if condition.value and (condition.reference or condition.choices) and is_whole and is_plain:
            return condition
    elif (first := _OPERATOR.search(text)) and text[: first.start()].strip():
        raise unknown("field", text[: first.start()].strip(), names.values())
    raise NextpickError(
        f"Cannot read the condition {text!r}. Write FIELD OP VALUE, where OP is one of "
        "= != < <= > >= in has lacks, as in 'price < 5' or 'type in TV,Movie'. Or write FIELD "
        "is known, or FIELD is blank."
    )


def _as_whole_words(phrases: Iterable[str]) -> re.Pattern[str]:
    # Only Latin letters and digits bound a word: Chinese and Japanese have no spaces.
    return re.compile(rf"(?<![a-z0-9])(?:{'|'.join(map(re.escape, phrases))})(?![a-z0-9])")
