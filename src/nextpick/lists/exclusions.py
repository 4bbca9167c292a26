"""Tables of items that some users, or all, are never to be given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nextpick.data.entities import Catalogue
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Array, Texts
from nextpick.support.deferred import pd
from nextpick.support.errors import NoRows, note, plural


@dataclass(frozen=True)
class Exclusions:
    """One table of excluded items. It holds ids, so that one reading serves any model."""

    item_ids: Texts
    users: dict[str, int] | None  # their rows; None where the items are excluded for everyone
    pairs: Sparse  # its columns are places among `item_ids`

    @classmethod
    def of(cls, user_ids: Texts | None, item_ids: Texts) -> Self:
        """Return the exclusions of a table's rows. Without `user_ids`, they hold for everyone."""
        columns, items = pd.factorize(item_ids)
        if user_ids is None:
            return cls(items, None, Sparse.from_rows([], len(items)))
        rows, users = pd.factorize(user_ids)
        pairs = Sparse.of(np.bincount(rows), columns[np.argsort(rows)], None, len(items))
        return cls(items, {user: row for row, user in enumerate(users) if user}, pairs)

    def of_users(self, user_ids: Array, items: Catalogue) -> Sparse:
        """Return the items that are excluded for each of these users, (users, items)."""
        assert self.users is not None
        rows = np.fromiter((self.users.get(each, -1) for each in user_ids.tolist()), np.int64)
        pairs = self.pairs.take(rows)
        columns = items.positions(self.item_ids[pairs.columns].tolist())
        return pairs._replace(columns=columns, width=len(items)).where(columns >= 0)


def exclusions_in(source: Any) -> tuple[Exclusions, ...]:
    """Read a table, and return a tuple of its exclusions, which is empty if it has no rows.

    None gives an empty tuple too, and an earlier result is returned as it is.
    """
    if isinstance(source, tuple) and all(isinstance(each, Exclusions) for each in source):
        return source
    if source is None or (isinstance(source, list) and not source):
        return ()
    from nextpick.reading.pairs import read_ids_by_row

    try:
        items, users = read_ids_by_row(source, "item")
    except NoRows:
        return ()
    if users is not None and (nameless := int(np.count_nonzero(users == ""))):
        note(f"Without a user, so excluded for nobody: {plural(nameless, 'row')}.")
    return (Exclusions.of(users, items),)


def users_excluded_by(source: Any) -> Callable[[list[str]], set[str]]:
    """Read a table, and return a function from a product's ids to the ids of its excluded users.

    Those are all the table's users or, if it has items too, the ones that it pairs with that item.
    """
    from nextpick.reading.pairs import read_ids_by_row

    if source is None:
        return lambda _: set()
    try:
        users, items = read_ids_by_row(source, "user")
    except NoRows:
        return lambda _: set()
    return lambda ids: set(users if items is None else users[pd.Index(items).isin(ids)])
