"""Items as sentence embeddings. An item without a description has a vector of zeros."""

from dataclasses import field
from typing import Self

import numpy as np

from nextpick.data.entities import Catalogue
from nextpick.data.fields import Labels
from nextpick.kernels.growing import grown
from nextpick.kernels.products import dense_dots_at
from nextpick.kernels.sparse import Sparse
from nextpick.models.content.encoder import encode, recipe_of
from nextpick.models.content.encoder_files import EncoderSettings
from nextpick.models.content.terms import plain_text
from nextpick.records import Record, stored
from nextpick.support.arrays import Floats, Ints, unit_rows

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"


class Embeddings(Record, stored_as="embeddings"):
    fields: list[str]
    encoder: str
    recipe: EncoderSettings = field(default_factory=EncoderSettings)
    vectors: Floats = stored("items", "dimensions")

    @classmethod
    def of(cls, items: Catalogue, fields: list[str], encoder: str) -> Self:
        """Encode these fields of every item, and return the embeddings."""
        recipe = recipe_of(encoder)
        vectors = encode(_descriptions(items, fields), encoder, recipe, recipe.item_prefix)
        return cls(fields=fields, encoder=encoder, recipe=recipe, vectors=vectors)

    def put(self, items: Catalogue, changed: Ints) -> None:
        """Encode the changed items again, in place, and make room for added ones."""
        self.vectors = grown(self.vectors, len(items), 0)
        if len(changed):
            texts = _descriptions(items.descriptions(changed), self.fields)
            recipe = self.recipe
            self.vectors[changed] = encode(texts, self.encoder, recipe, recipe.item_prefix)

    def profiles(self, tastes: Sparse, text: str | None) -> Floats:
        """Return a unit vector for each row of tastes, (rows, dimensions).

        It is the direction of the sum of its items' vectors by taste, to which a text counts
        equally.
        """
        profiles = unit_rows(tastes.dense_product(self.vectors))
        if text:
            wish = encode([text], self.encoder, self.recipe, self.recipe.query_prefix)
            profiles = unit_rows(profiles + wish)
        return profiles

    def cosines_at(self, profiles: Floats, items: Ints) -> Floats:
        """Return each profile's cosines with its `items`, in their shape.

        An item that is -1 or has no description gives NaN.
        """
        return dense_dots_at(profiles, self.vectors, self.vectors[:, 0] != 0, items)

    def cosines(self, profiles: Floats) -> Floats:
        """Return the cosines, (profiles, items), with NaN for an item that has no description."""
        scores = profiles @ self.vectors.T
        scores[:, self.vectors[:, 0] == 0] = np.nan
        return scores

    def between(self, some: Ints, others: Ints) -> Floats:
        """Return the cosines between two sets of items, (some, others)."""
        return self.vectors[some] @ self.vectors[others].T

    def shared(self, one: int, other: int) -> list[str]:
        """Return no terms, since an embedding has none to name in a reason."""
        return []

    def shared_with_text(self, text: str, item: int) -> list[str]:
        """Return no terms, as `shared` does."""
        return []


def _descriptions(items: Catalogue, names: list[str]) -> list[str]:
    # The title goes first, since a long text is cut off.
    names = sorted(names, key=lambda name: name not in items.roles.get("title", []))
    fields = [each for name in names if isinstance(each := items.fields[name], Labels)]

    def description(row: int) -> str:
        parts = (", ".join(filter(None, map(plain_text, each.shown(row)[:8]))) for each in fields)
        return ". ".join(filter(None, parts))

    return list(map(description, range(len(items))))
