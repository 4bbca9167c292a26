"""The contract: a model declares its settings, and writes `fit` and `score`."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar, Literal, Self, dataclass_transform

import numpy as np

from nextpick.arrays import Bools, Floats, Ints
from nextpick.data.dataset import Dataset
from nextpick.data.fields import Field
from nextpick.data.queries import Queries
from nextpick.errors import NextpickError, unknown
from nextpick.kernels.products import Product
from nextpick.kernels.sparse import Sparse
from nextpick.models.neighbours.neighbourhood import Neighbourhood
from nextpick.models.reasons import because_of_history
from nextpick.models.settings import checked, declared_settings, learned
from nextpick.records import Record, default_of, shape_of

Need = Literal["events", "histories", "likes", "ratings", "times", "order"]

_NEEDS: Mapping[Need, tuple[Callable[[Dataset], bool], str]] = {
    "events": (
        lambda data: data.has_histories or len(data.anonymous) > 0,
        "events. Give a file of them, or choose a model that works from a catalogue alone: "
        "content, knowledge or weighted-rating.",
    ),
    "histories": (
        lambda data: data.has_histories,
        "to know who did what. Name the users' column with --column user=NAME.",
    ),
    "likes": (
        lambda data: data.total(lambda part: part.histories.taste.values.max(initial=0)) > 0,
        "liked items, and no event counts as one. Set --liked-at RATING lower.",
    ),
    "ratings": (lambda data: data.rules.scale is not None, "ratings. Pass --column rating=NAME."),
    "times": (
        lambda data: data.has_times,
        "times. Pass --column time=NAME, or --column age=NAME for ages in days.",
    ),
    "order": (
        lambda data: data.has_order,
        "times or positions. Pass --column time=NAME or --column position=NAME.",
    ),
}
COLLABORATIVE: tuple[Need, ...] = ("events", "histories", "likes")


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(learned,))
class _Declared(Record):
    """Tells type checkers that `learned` fields are not arguments."""


class Model(_Declared):
    name: ClassVar[str]
    needs: ClassVar[tuple[Need, ...]] = ()
    personal: ClassVar[bool] = True  # False for a chart, which is the same for everyone
    signed: ClassVar[bool] = True  # a score of 0 is no evidence, and less is evidence against

    data: Dataset = learned()
    seed: int = learned()

    def fit(self, data: Dataset) -> None:
        """Fill the `learned` fields."""
        raise NotImplementedError

    def score(self, queries: Queries) -> Floats:
        """A row for each query and a column for each item. NaN is "no opinion"."""
        raise NotImplementedError

    # What a model may offer besides. Each has one shared default.

    def score_for_lists(self, queries: Queries, permitted: Bools, k: int) -> Floats:
        """Scores that need be right only for the best k permitted items."""
        return self.score(queries)

    def stand_ins(self, queries: Queries) -> Mapping[str, Bools]:
        """By a simpler model's name, the items that are ranked by nothing more than it knows."""
        return {}

    def as_product(self, queries: Queries) -> Product | None:
        """A signed model's scores as a product, from which the best are taken without the rest."""
        return None

    def contributions(self, query: Queries, items: Ints) -> Floats | None:
        """What each entry of the history (rows) adds to the score of each item (columns)."""
        return None

    def reasons(self, query: Queries, items: Ints) -> list[str]:
        shares = self.contributions(query, items)
        if shares is None:
            return [f"scored highly by {self.name}"] * len(items)
        return because_of_history(self.data, query, items, shares)

    def similar_items(self, item: int, most: int | None = None) -> Floats:
        """Each item's similarity to this one. With `most`, only that many need be right."""
        return self.neighbourhood.similar_items(item)

    def similar_users(self, user: int) -> Floats:
        return self.neighbourhood.similar_users(user)

    def likeness(self, items: Ints) -> Floats:
        """The similarity of each pair among a few items."""
        vectors = self.neighbourhood.by_item.take(items).unit_rows()
        return vectors.times(vectors.transposed())

    def predict(self, queries: Queries, rows: Ints, items: Ints) -> Floats:
        """For each pair of a row of `queries` and an item (-1 if unknown), the expected rating."""
        raise NextpickError(
            f"{self.name} ranks items but does not predict ratings. Train svd, item-knn or "
            "user-knn."
        )

    def predicts_ratings(self) -> bool:
        return type(self).predict is not Model.predict and self.data.histories.rating is not None

    def permitted(self, queries: Queries) -> Bools | None:
        """Hard rules: the only items that each query may be given, by any model."""
        return None

    def displayed(self, scores: Floats) -> Floats:
        """Scores without what was added only to break ties."""
        return scores

    def understands(self, part: Literal["text", "preferences"]) -> bool:
        return False

    def profile_fields(self) -> Mapping[str, Field]:
        """The facts that a profile may give."""
        return self.data.users.fields

    def context_fields(self) -> Mapping[str, Field]:
        """The circumstances that a query may give."""
        return {}

    def report(self) -> list[str]:
        """What is worth telling of the training."""
        return []

    def as_config(self) -> dict[str, Any]:
        """What a --config file would hold to train this model again."""
        return {"model": self.name} | self.changed_settings()

    def update(self, items: Ints, users: Ints) -> None:
        """Take account of added or changed items, and of users with new events, in `self.data`."""

    # The rest is the same for every model.

    def __new__(cls, **settings: Any) -> Self:
        model = super().__new__(cls)
        vars(model)["_given"] = set(settings)
        return model

    def __post_init__(self) -> None:
        for name, field in declared_settings(self).items():
            setattr(self, name, checked(self.name, field, getattr(self, name)))

    def __repr__(self) -> str:
        changed = ", ".join(f"{name}={value!r}" for name, value in self.changed_settings().items())
        return f"{type(self).__name__}({changed})"

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        for name in settings:
            if name not in declared_settings(cls):
                mistake = unknown(f"{cls.name} setting", name, declared_settings(cls))
                raise NextpickError(f"{mistake} For another model's, pass --model NAME.")
        return cls(**settings)

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in declared_settings(self)}

    def changed_settings(self) -> dict[str, Any]:
        fields = declared_settings(self)
        return {n: value for n, value in self.settings().items() if value != default_of(fields[n])}

    def given_settings(self) -> set[str]:
        """Those that the user chose, even if they chose the default."""
        return {*vars(self).get("_given", ()), *self.changed_settings()}

    def lacks(self, data: Dataset) -> str | None:
        """What this model needs that the data does not have, and how to supply it."""
        needs = (_NEEDS[need] for need in self.needs)
        return next((cure for has, cure in needs if not has(data)), None)

    def fitted(
        self, data: Dataset, seed: int = 0, fit: Callable[[Any, Any], None] | None = None
    ) -> Self:
        """A copy that is fitted to this data. The model itself stays as it is.

        A cluster gives its own `fit`, which runs the model's steps on shards.
        """
        if vars(self).get("data") is data:
            return self
        if lacking := self.lacks(data):
            raise NextpickError(f"{self.name} needs {lacking}")
        model = dataclasses.replace(self)
        del vars(model)["_given"]
        model.data, model.seed = data, seed
        (fit or type(self).fit)(model, data)
        for field, value in model._learned_arrays():
            numbers = value.values if isinstance(value, Sparse) else value
            must_be_finite = numbers.dtype.kind == "f" and not shape_of(field).blanks
            if must_be_finite and not np.isfinite(numbers.sum()):
                raise NextpickError(
                    f"Training {self!r} gave numbers that are not finite. Try milder settings."
                )
        return model

    def rebind(self, data: Dataset) -> None:
        """Hold the same Dataset without its log, and drop whatever else only training needed."""
        self.__dict__ = vars(self.but(data=data))

    def family(self) -> list["Model"]:
        """This model and, if it is made of models, all of those."""
        return [self]

    def updated(self, data: Dataset, items: Ints, users: Ints) -> Self:
        """A copy for the same Dataset with additions, without retraining."""
        model, sizes = self.but(data=data), {"items": len(data.items), "users": len(data.users)}
        for field, value in self._learned_arrays():
            shape = shape_of(field)
            old = (value.height, value.width) if isinstance(value, Sparse) else value.shape
            new = [sizes.get(axis, size) for axis, size in zip(shape.axes, old, strict=False)]
            if isinstance(value, Sparse):
                setattr(model, field.name, value.resized(*new))
            elif tuple(new) != old:
                room = [(0, size - before) for size, before in zip(new, old, strict=True)]
                blank = (-1 if shape.below else np.nan) if shape.blanks else 0
                setattr(model, field.name, np.pad(value, room, constant_values=blank))
        model.update(items, users)
        return model

    @cached_property
    def neighbourhood(self) -> Neighbourhood:
        return Neighbourhood(self.data, "none", shrink=10)

    def _learned_arrays(self) -> Iterator[tuple[dataclasses.Field[Any], Any]]:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name) if shape_of(field).axes else None
            if isinstance(value, np.ndarray | Sparse):
                yield field, value


class Composite(Model):
    """A model made of models."""

    parts: list[Model] = dataclasses.field(default_factory=list)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(isinstance(part, Model) for part in self.parts):
            raise NextpickError(f"The parts of {self.name} must be models, such as ItemKNN().")

    def changed_settings(self) -> dict[str, Any]:
        return {"parts": self.parts} | super().changed_settings()

    def lacks(self, data: Dataset) -> str | None:
        cures = (f"for its part {p.name}: {cure}" for p in self.parts if (cure := p.lacks(data)))
        return super().lacks(data) or next(cures, None)

    def fit(self, data: Dataset) -> None:
        self.parts = [part.fitted(data, self.seed) for part in self.parts]

    def family(self) -> list[Model]:
        return [self, *(member for part in self.parts for member in part.family())]

    def update(self, items: Ints, users: Ints) -> None:
        self.parts = [part.updated(self.data, items, users) for part in self.parts]

    def permitted(self, queries: Queries) -> Bools | None:
        return permitted_by_all(self.parts, queries)

    def profile_fields(self) -> Mapping[str, Field]:
        return {name: field for part in self.parts for name, field in part.profile_fields().items()}


def permitted_by_all(models: Iterable[Model], queries: Queries) -> Bools | None:
    rules = [each for model in models if (each := model.permitted(queries)) is not None]
    return np.logical_and.reduce(rules) if rules else None


class Chart(Model):
    """A ranking that needs no user. It is cheap enough to be fitted again after any addition."""

    personal = False

    scores: Floats = learned("items", blanks=True)

    def score(self, queries: Queries) -> Floats:
        return np.tile(self.scores.astype(np.float32), (len(queries), 1))

    def update(self, items: Ints, users: Ints) -> None:
        self.fit(self.data)
