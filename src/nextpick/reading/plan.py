"""The plan of a reading. `infer` takes its decisions, and `apply` only follows them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

from nextpick.data.dataset import Dataset
from nextpick.data.meaning.interpretation import Interpretation
from nextpick.reading import headers
from nextpick.reading.columns import evidence
from nextpick.reading.columns.automatic import drop_automatic
from nextpick.reading.columns.event_roles import event_roles
from nextpick.reading.columns.event_values import EventValues
from nextpick.reading.columns.orders import complete_orders, guest_ids_in
from nextpick.reading.columns.roles import Chosen, Roles, chosen_item, chosen_names, free_names
from nextpick.reading.columns.two_parts import join_parts
from nextpick.reading.columns.unnamed_user import with_user_settled
from nextpick.reading.columns.values import reject_spoilt_ids
from nextpick.reading.formats.hints import Hints
from nextpick.reading.formats.sources import Source, read_source
from nextpick.reading.products.rows import finer_id
from nextpick.reading.shapes.events import with_one_event_a_row
from nextpick.reading.shapes.nested import fetch_nested
from nextpick.reading.table import Spelling, Table


@dataclass(frozen=True)
class ReadPlan:
    """The decisions that make a Dataset of tables. An empty plan leaves them all open."""

    roles: Roles = field(default_factory=dict)  # with the joined columns, and those that drop rows
    interpretation: Interpretation = field(default_factory=Interpretation)
    item_roles: Roles = field(default_factory=dict)
    user_roles: Roles = field(default_factory=dict)

    @classmethod
    def of(cls, data: Dataset) -> Self:
        """Return the plan that a Dataset was read by, which its model file keeps."""
        roles = {each.holds: each.roles for each in data.accounts}
        return cls(data.roles, data.interpretation, roles.get("items", {}), roles.get("users", {}))

    def open(
        self, source: Source, chosen: Chosen | None, spelling: Spelling, rows_before: int = 0
    ) -> Table:
        """Read a source of events, and return its table with one event a row.

        `rows_before` counts the rows of earlier partitions.
        """
        named = chosen_names(self.roles) + chosen_names(chosen)
        fetch = partial(fetch_nested, named=named)
        table = read_source(source, Hints(named, spelling.encoding, True, fetch)).tidied(spelling)
        return with_one_event_a_row(table, named, chosen_item(chosen), self.separators, rows_before)

    @property
    def is_whole(self) -> bool:
        """Return whether it has every decision, which the files of 0.1 and 0.2 have not."""
        return self.interpretation.separators is not None

    @property
    def separators(self) -> Mapping[str, str]:
        """Return what stands between the items of a basket, by the column that holds them."""
        return self.interpretation.separators or {}


def infer(
    table: Table,
    chosen: Chosen | None,
    earlier: ReadPlan,
    items: Table | None = None,
    users: Table | None = None,
) -> ReadPlan:
    """Return the plan for a table of events, with every earlier decision that still fits it.

    What its ratings and event types mean is still open, since only the usable rows show that.
    """
    roles = event_roles(table, chosen, earlier.roles, items, users)
    roles = with_user_settled(table, roles, chosen or {}, items is not None)
    if items is None and "by its header" in table.reasons.get("item", ""):
        _prefer_items_to_products(table, roles)
    before = earlier.interpretation
    interpretation = Interpretation(
        dated="age" not in roles,
        labelled="label" in roles,
        unrated=before.unrated,
        filler=before.filler,
        guest_ids=list(dict.fromkeys([*(before.guest_ids or ()), *_guest_ids(table, roles)])),
        separators=table.separators,
        dates=table.spelling.dates,
        decimal=table.spelling.decimal,
    )
    return replace(earlier, roles=roles, interpretation=interpretation)


def apply(plan: ReadPlan, table: Table) -> EventValues:
    """Return the values of the usable rows. The others leave the table, which counts them."""
    drop_automatic(table, plan.roles)
    join_parts(table, plan.roles)
    for role in ("user", "item"):
        if role in plan.roles:
            reject_spoilt_ids(table, plan.roles[role][0])
    complete_orders(table, plan.roles, plan.interpretation.guest_ids or [])
    return EventValues(table, plan.roles)


def _prefer_items_to_products(table: Table, roles: Roles) -> None:
    """Where orders name both a product and its size, a list can name the size too."""
    if len(roles["item"]) > 1 or "rating" in roles:
        return
    finer = finer_id(table, table.column(roles["item"][0]), free_names(table, roles))
    if (
        finer
        and evidence.filled_share(finer) == 1
        and evidence.repeats(finer)
        and not headers.fits(finer.name, ["item ID"])
    ):
        table.reasons["item"] = f"{finer.name}, since {roles['item'][0]} groups its values"
        roles["item"] = [finer.name]


def _guest_ids(table: Table, roles: Roles) -> list[str]:
    """Crawlers are left aside, since they could make any id stand out."""
    if "user" not in roles:
        return []
    names = {*roles["user"], *roles.get("automatic", [])}
    people = replace(table, columns=list(map(table.column, names)), fates=table.fates.copy())
    drop_automatic(people, roles)
    return guest_ids_in(people, people.column(roles["user"][0]))
