"""What a reason may quote. Customers read reasons, and a catalogue also holds the owner's notes."""

from typing import NamedTuple

from nextpick.data.entities import Catalogue

PUBLIC_ROLES = "title", "text", "tags"


class Quotable(NamedTuple):
    """What a request has made public, besides the titles, descriptions and tags."""

    shown: frozenset[str] = frozenset()  # fields, by their names in lower case
    preferences: frozenset[str] = frozenset()  # the asker's own, as they were written
    hidden_items: bool = True  # whether their titles may be told

    def fields_of(self, items: Catalogue) -> list[str]:
        """Return the names of the catalogue's fields that may be quoted."""
        public = {name for role in PUBLIC_ROLES for name in items.roles.get(role, [])}
        return [name for name in items.fields if name in public or name.casefold() in self.shown]


USUAL = Quotable()
