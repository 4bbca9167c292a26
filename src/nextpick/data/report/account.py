"""The account of what was read: how each table was understood, and what became of every row."""

from collections.abc import Sequence
from dataclasses import field

from nextpick.records import Record
from nextpick.support.errors import plural, printable

BRIEF_REJECTIONS = 3


class Account(Record, stored_as="account"):
    holds: str  # events, items or users
    source: str
    form: str  # such as "CSV, utf-8, separated by ';'"
    rows: dict[str, int]  # by what became of them
    roles: dict[str, list[str]] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)  # by role, for its column or for none
    counts: dict[str, int] = field(default_factory=dict)  # of rows that are worth a remark
    rejections: list[str] = field(default_factory=list)  # each names its line
    notes: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)  # shown only in full

    def lines(self, full: bool, examples: Sequence[str] = ()) -> list[str]:
        """Return the report's lines for this table. `full` adds its format and every rejection."""
        fates = ", ".join(f"{count:,} {fate}" for fate, count in self.rows.items() if count)
        roles = " ".join(f"{role}={name}" for role, names in self.roles.items() for name in names)
        rejections = self.rejections if full else self.rejections[:BRIEF_REJECTIONS]
        body = [
            *([f"Format: {self.form}"] if full else []),
            *([f"Roles: {roles}"] if roles else []),
            *(f"  {role}: {why}" for role, why in self.reasons.items()),
            *self.notes,
            *(f"{what}: {plural(count, 'row')}" for what, count in self.counts.items() if count),
            *(self.details if full else []),
            *(f"Rejected {rejection}" for rejection in rejections),
        ]
        if (unlisted := self.rows.get("rejected", 0) - len(rejections)) > 0:
            body.append(f"Rejected {unlisted:,} more" + ("" if full else ": see nextpick inspect"))
        if examples:
            body += ["Rows as understood:", *(f"  {each}" for each in examples)]
        total = plural(sum(self.rows.values()), "row")
        head = f"{self.holds.capitalize()} from {self.source}, {total}: {fates}"
        return [printable(line) for line in (head, *(f"  {line}" for line in body))]
