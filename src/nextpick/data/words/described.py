"""Which fields of a catalogue describe its items in words."""

from typing import Protocol

from nextpick.data.fields import Field, Labels
from nextpick.data.products.availability import STOCK_ROLES
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Ints, Texts

ROLE_WEIGHTS = {"text": 1.0, "tags": 1.0, "title": 1.0}
OTHER_WEIGHT = 0.5


class Described(Protocol):
    """What the words need of a catalogue."""

    fields: dict[str, Field]
    roles: dict[str, list[str]]

    @property
    def offers(self) -> "Described": ...
    @property
    def title_field(self) -> str: ...
    @property
    def titles(self) -> Texts: ...
    def offers_of(self, products: Ints) -> Sparse: ...
    def __len__(self) -> int: ...


def described_fields(items: Described) -> dict[str, float]:
    """Return the usual weights of the title, texts, tags, and other labels that recur."""
    weights = {
        name: weight for role, weight in ROLE_WEIGHTS.items() for name in items.roles.get(role, [])
    }
    of_stock = {name for role in STOCK_ROLES for name in items.roles.get(role, [])}
    for name, field in items.fields.items():
        if name not in weights and name not in of_stock and isinstance(field, Labels):
            recurring = len(field.labels) <= 0.75 * len(field.members.columns)
            if field.kind == "text" or (recurring and len(field.labels) > 1):
                weights[name] = OTHER_WEIGHT
    return {name: weight for name, weight in weights.items() if name in items.fields}
