"""Which fields of a catalogue describe its items in words."""

from typing import TYPE_CHECKING

from nextpick.data.fields import Labels
from nextpick.data.products.availability import STOCK_ROLES

if TYPE_CHECKING:
    from nextpick.data.entities import Catalogue

ROLE_WEIGHTS = {"text": 1.0, "tags": 1.0, "title": 1.0}
OTHER_WEIGHT = 0.5


def described_fields(items: "Catalogue") -> dict[str, float]:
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
