"""A model that asks one other model in a way of its own."""

import dataclasses
from typing import Any

from nextpick.models.base import Composite, Model, similarities
from nextpick.models.neighbours.item_knn import ItemKNN
from nextpick.models.settings import Configurable
from nextpick.support.arrays import Floats
from nextpick.support.errors import NextpickError


class Wrapper(Composite):
    parts: list[Model] = dataclasses.field(default_factory=lambda: [ItemKNN()])

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.parts) != 1 or not (self.parts[0].personal and self.parts[0].signed):
            raise NextpickError(
                f"{self.name} takes one model that scores from a history, such as ease."
            )

    def as_config(self) -> dict[str, Any]:
        own = Configurable.changed_settings(self)
        return {"model": self.name, **own, "of": self.parts[0].as_config()}

    def similar_items(self, item: int, most: int | None = None) -> Floats:
        return similarities(self.parts[0], item, most)
