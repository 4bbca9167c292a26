"""Ratings that are one type of event, with their number in a column such as `value`."""

import shlex

import numpy as np

from nextpick.data.meaning.interpretation import Scale
from nextpick.reading import headers
from nextpick.reading.columns import evidence
from nextpick.reading.columns.roles import Roles, only, option, spare_names
from nextpick.reading.table import Table
from nextpick.support.arrays import flags, look_up
from nextpick.support.errors import NextpickError


def find_rated_events(table: Table, roles: Roles) -> None:
    """Give the role `rating` to small numbers beside events that are called ratings."""
    named = roles.get("event") or headers.in_rank_order(table.names, headers.EVENT_ROLES["event"])
    if not named or not evidence.event_types_in(types := table.column(named[0])):
        return
    rates = flags(headers.means(each, "rating_event") for each in types.values)
    if not (is_rated := look_up(rates, types.codes, False)).any():
        return
    rated, others = np.flatnonzero(is_rated), np.flatnonzero(~is_rated)
    names = (name for name in spare_names(table, roles) if not headers.means(name, "fact"))
    beside = (table.column(name).take(rated) for name in names)
    found = [c.name for c in beside if len(c.values) > 1 and evidence.is_a_scale(table, c)]
    if not found:
        return
    column = table.column(only(table, "rating", found)[0])
    if len(evidence.known_numbers(table, column.take(others))):
        kind = types.values[rates][0]
        scale = Scale.of(evidence.known_numbers(table, column.take(rated)))
        keep, ignore = shlex.quote(f"{types.name} = {kind}"), shlex.quote(f"{kind}=ignore")
        raise NextpickError(
            f"{table.source}: {column.name} holds ratings where {types.name} is {kind}, and other "
            f"numbers elsewhere. To learn from the ratings, pass {option('rating', column.name)} "
            f"--keep {keep} --liked-at {scale.liked_at:g}. To learn from the other rows, pass "
            f"--column rating=none --event-weight {ignore}."
        )
    roles["rating"], table.reasons["rating"] = found, f"as {types.name} calls its rows ratings"
