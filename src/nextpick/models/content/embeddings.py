"""Items as sentence embeddings. An item without a description has a vector of zeros."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, field
from functools import cached_property
from typing import Self

import numpy as np

from nextpick.data.entities import Catalogue
from nextpick.data.fields import Labels
from nextpick.data.words.terms import plain_text
from nextpick.kernels.growing import grown
from nextpick.kernels.masks import Bits
from nextpick.kernels.products import dense_dots_at
from nextpick.kernels.sparse import Sparse
from nextpick.models.content.cells import Cells
from nextpick.models.content.encoder import encode, recipe_of
from nextpick.models.content.encoder_files import EncoderSettings
from nextpick.records import Record, stored
from nextpick.support.arrays import Floats, Ints, unit_rows
from nextpick.support.hashing import stable_hash

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"


class Embeddings(Record, stored_as="embeddings"):
    fields: list[str]
    encoder: str
    recipe: EncoderSettings = field(default_factory=EncoderSettings)
    vectors: Floats = stored("items", "dimensions")
    digests: Ints | None = stored("items", default=None)  # of the texts that were encoded

    @classmethod
    def of(cls, items: Catalogue, fields: list[str], encoder: str) -> Self:
        """Encode these fields of every item, and return the embeddings."""
        recipe, texts = recipe_of(encoder), _descriptions(items, fields)
        digests = np.fromiter(map(stable_hash, texts), np.int64, len(texts))
        known = {
            digest: vector
            for each in _REUSED
            if each.digests is not None
            and each.encoder == encoder
            and astuple(each.recipe) == astuple(recipe)
            for digest, vector in zip(each.digests.tolist(), each.vectors, strict=True)
        }
        new = {d: text for d, text in zip(digests.tolist(), texts, strict=True) if d not in known}
        if new:
            known.update(
                zip(new, encode([*new.values()], encoder, recipe, recipe.item_prefix), strict=True)
            )
        vectors = np.array([known[each] for each in digests.tolist()])
        made = cls(fields=fields, encoder=encoder, recipe=recipe, vectors=vectors, digests=digests)
        _REUSED.extend([made] if _REUSED else ())
        return made

    def put(self, items: Catalogue, changed: Ints) -> None:
        """Encode the changed items again, in place, and make room for added ones."""
        self.vectors = grown(self.vectors, len(items), 0)
        self.digests = None if self.digests is None else grown(self.digests, len(items), 0)
        if len(changed):
            texts = _descriptions(items.descriptions(changed), self.fields)
            recipe = self.recipe
            self.vectors[changed] = encode(texts, self.encoder, recipe, recipe.item_prefix)
            if self.digests is not None:
                self.digests[changed] = list(map(stable_hash, texts))
            if "_cells" in vars(self):
                self._cells.loosen(changed)

    def profiles(self, tastes: Sparse) -> Floats:
        """Return the direction of each row's sum of items' vectors by taste, (rows, dimensions)."""
        return unit_rows(tastes.dense_product(self.vectors))

    def of_texts(self, texts: list[str]) -> Floats:
        """Return the unit vectors of what people ask for."""
        return encode(texts, self.encoder, self.recipe, self.recipe.query_prefix)

    def nearest(self, asked: Floats, n: int, permitted: Bits) -> tuple[Ints, Floats]:
        """Return the n permitted items nearest to each vector and their cosines, padded with -1."""
        return self._cells.nearest(self.vectors, asked, n, permitted)

    @cached_property
    def _cells(self) -> Cells:
        return Cells(self.vectors)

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


_REUSED: list[Embeddings] = []


@contextmanager
def reusing(earlier: Iterable[object]) -> Iterator[None]:
    """Inside the block, encode no text again that any embeddings among these have."""
    _REUSED[:] = (each for each in earlier if isinstance(each, Embeddings))
    try:
        yield
    finally:
        _REUSED.clear()


def _descriptions(items: Catalogue, names: list[str]) -> list[str]:
    # The title goes first, since a long text is cut off.
    names = sorted(names, key=lambda name: name not in items.roles.get("title", []))
    fields = [each for name in names if isinstance(each := items.fields[name], Labels)]

    def description(row: int) -> str:
        parts = (", ".join(filter(None, map(plain_text, each.shown(row)[:8]))) for each in fields)
        return ". ".join(filter(None, parts))

    return list(map(description, range(len(items))))
