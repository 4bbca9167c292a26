"""The contract: a model declares its settings, and writes `fit` and either `score` or `scorer`."""

import dataclasses
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.events import Events
from nextpick.data.fields import Field
from nextpick.data.queries import Queries
from nextpick.kernels.growing import grown
from nextpick.kernels.sparse import Sparse
from nextpick.models.needs import Need, first_lacking
from nextpick.models.neighbours.neighbourhood import Neighbourhood
from nextpick.models.reasons import because_of_history
from nextpick.models.scorers import DenseScorer, Ranking, RankingScorer, Scorer
from nextpick.models.settings import Configurable, learned
from nextpick.models.wording import Reason
from nextpick.records import shape_of
from nextpick.support.arrays import Floats, Ints, round_to_16_bits
from nextpick.support.errors import NextpickError

# What a list is for: unseen items, a list that permits repeats, or what goes in a basket.
Task = Literal["unseen", "repeats", "basket"]
# By setting: its usual value, and the values to try, in order. The last one is a penalty.
Choices = dict[str, tuple[Any, list[Any]]]


class Model(Configurable):
    """The base of every model. One of your own writes `fit`, and `score` or `scorer`."""

    needs: ClassVar[tuple[Need, ...]] = ()
    personal: ClassVar[bool] = True  # False for a chart, which is the same for everyone
    signed: ClassVar[bool] = True  # a score of 0 is no evidence, and less is evidence against
    proposes: ClassVar[bool] = True  # False if its scorer has `at` alone, as a ranker's feature may
    reads_focus: ClassVar[bool] = False  # it weighs a basket or a visit against the rest by itself
    reads_text: ClassVar[bool] = False  # it goes by descriptions
    reads_preferences: ClassVar[bool] = False
    predicts_clicks: ClassVar[bool] = False  # from labelled rows, with `chances`
    doubts_coincidences: ClassVar[bool] = False  # good descriptions go before one user's link
    task: ClassVar[Task] = "unseen"  # the lists that it is for, and so is tuned on
    # How plainly its reasons tie an item to the history: 1 by a link, less by a crowd or factors.
    plainness: ClassVar[float] = 1.0

    data: Dataset = learned()
    seed: int = learned()

    def fit(self, data: Dataset) -> None:
        """Fill the `learned` fields."""
        raise NotImplementedError

    def score(self, queries: Queries) -> Floats:
        """Return every item's score for each query, (queries, items). NaN is "no opinion"."""
        if type(self).scorer is Model.scorer:
            raise NotImplementedError("A model writes score or scorer.")
        return self.all_scores(queries)

    def scorer(self, queries: Queries) -> Scorer:
        """Return a `Scorer` for these queries, which by default calls `score`.

        Write this instead of `score` if the model can find its best items without scoring them all.
        """
        return DenseScorer(self, queries)

    # What a model may offer besides. Each has one shared default.

    def contributions(self, query: Queries, items: Ints) -> Floats | None:
        """Return what each entry of one query's history adds to each score, (entries, items).

        None means that the model cannot tell.
        """
        return None

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        """Return why each item is listed for one query. A plug-in may give plain text."""
        shares = self.contributions(query, items)
        if shares is None:
            return [Reason("scored", model=self.name)] * len(items)
        return because_of_history(self.data, query, items, shares)

    def similar_items(self, item: int, most: int | None = None) -> Floats:
        """Return each item's similarity to this one.

        With `most`, it may give 0 for all but the best so many, or more.
        """
        return self.neighbourhood.similar_items(item)

    def links_to(self, item: int) -> Floats | None:
        """Return how much each item of a history adds to this one's score, if it follows links."""
        return None

    def audience_features(self, queries: Queries, item: int) -> list[Floats]:
        """Return cheap predictors of this item's score, each with a value for every known user."""
        return []

    def similar_users(self, user: int) -> Floats:
        """Return each user's similarity to this one."""
        return self.neighbourhood.similar_users(user)

    def likeness(self, items: Ints) -> Floats:
        """Return the similarity of each pair of a few items, (items, items).

        The item -1 gives 0.
        """
        vectors = self.neighbourhood.by_item.take(items).unit_rows()
        return vectors.dense_product(vectors.transposed())

    def predict(self, queries: Queries, rows: Ints, items: Ints) -> Floats:
        """Return the expected rating for each pair of a row of `queries` and an item.

        An unknown item is -1.
        """
        raise NextpickError(
            f"{self.name} ranks items but does not predict ratings. Train svd, item-knn or "
            "user-knn."
        )

    def warm_up(self) -> None:
        """Build now what a server's first event or new item would keep its lists waiting for."""

    def before_items_change(self) -> None:
        """Get ready for `items_changed`, before any model has heard it."""
        if type(self).scorer is Model.scorer:  # it scores every item, so needs room for each
            self.widen()

    def items_changed(self, items: Ints, reworded: Ints) -> None:
        """Take account of added or changed items. The `reworded` have new words or first events."""
        self.update(items, items[:0])

    def events_added(self, users: Ints) -> None:
        """Take account of these users' new events. Its arrays have room for them."""
        self.update(users[:0], users)

    def update(self, items: Ints, users: Ints) -> None:
        """Take account of either kind of change, for a model that has one way for both."""

    def choices(self, data: Dataset) -> Choices:
        """Return the settings that a quick validation should choose, where the user gives none."""
        return {}

    def for_trial(self, settings: dict[str, Any]) -> Self:
        """Return a copy with these settings that is quick to fit."""
        return self.copy_with(**settings)

    def for_test(self, split: Any, repeat: bool) -> Self:
        """Return the model as it should be trained for a test of this kind."""
        return self

    def context_fields(self) -> Mapping[str, Field]:
        """Return the circumstances that a query may give, by name."""
        return {}

    def chances(self, rows: Events) -> Floats:
        """Return the chance of a click for each row, if the model `predicts_clicks`."""
        raise NotImplementedError

    def simpler_versions(self) -> Mapping[str, "Model"]:
        """Return the models, by name, that show what its finer parts add to a click's chance."""
        return {}

    def learning_curve(self) -> list[list[float]]:
        """Return the losses of each epoch, if it was trained in epochs."""
        return []

    def given_parts(self) -> list["Model"]:
        """Return the models that the user made this one of."""
        return []

    def prune(self) -> None:
        """Drop what is not worth keeping, after a fit here or on a cluster."""

    def working_bytes(self) -> int:
        """Return the most memory that fitting may need besides the data and the result."""
        return 0

    def fits_on_one_thread(self, data: Dataset) -> bool:
        """Tell whether fitting leaves the other threads free."""
        return False

    def fitted_like(self, other: "Model") -> "Model | None":
        """Return this model as fitted, if another's fit serves for it too."""
        return None

    def report(self) -> list[str]:
        """Return the lines that tell the user what training found."""
        return []

    def how_chosen(self) -> tuple[str, Mapping[str, float], Mapping[str, Any]] | None:
        """If it chose its own method, return that, the score of each, and its tests by task."""
        return None

    def lacks(self, data: Dataset) -> str | None:
        """Return what the model needs that the data lacks, and how to supply it, or else None.

        The text completes a sentence that starts with the model's name and "needs".
        """
        return first_lacking(self.needs, data)

    # The rest is the same for every model.

    def fitted(self, data: Dataset, seed: int = 0) -> Self:
        """Return a copy that is fitted to this data, or the model itself if it already is.

        The model itself is not changed.
        """
        if vars(self).get("data") is data:
            return self
        if lacking := self.lacks(data):
            raise NextpickError(f"{self.name} needs {lacking}")
        model = dataclasses.replace(self)
        del vars(model)["_given"]
        model.data, model.seed = data, seed
        data.fit(model)
        model.prune()
        for field, value in model._learned_arrays():
            numbers = value.values if isinstance(value, Sparse) else value
            must_be_finite = numbers.dtype.kind == "f" and not shape_of(field).blanks
            if must_be_finite and not np.isfinite(numbers.sum()):
                raise NextpickError(
                    f"Training {self!r} gave numbers that are not finite. Try milder settings."
                )
        return model

    @cached_property
    def width(self) -> int:
        """How many items its arrays cover. It has no opinion of those that were added since."""
        return len(self.data.items)

    def bound_to(self, queries: Queries) -> Scorer:
        """Return its scorer for these queries, less any items that it does not know."""
        if queries.taste.width > self.width:
            queries = queries.within(self.width)
        is_led = queries.histories.focus is not None and not self.reads_focus
        return self.scorer(queries.led_by_focus() if is_led else queries)

    def all_scores(self, queries: Queries) -> Floats:
        """Return its scorer's scores of every item, (queries, items), with NaN for no opinion."""
        everything = np.arange(queries.taste.width, dtype=np.int32)
        return self.bound_to(queries).at(np.tile(everything, (len(queries), 1)))

    def widen(self) -> None:
        """Give its arrays room for all the data's items and users, and drop what is cached."""
        sizes = {"items": len(self.data.items), "users": len(self.data.users)}
        self.rebind(self.data)
        for field, value in self._learned_arrays():
            shape = shape_of(field)
            old = (value.height, value.width) if isinstance(value, Sparse) else value.shape
            new = [sizes.get(axis, size) for axis, size in zip(shape.axes, old, strict=False)]
            if tuple(new) == old[: len(new)]:
                continue
            blank = (-1 if shape.below else np.nan) if shape.blanks else 0
            if isinstance(value, Sparse):
                value = value.resized(*new)
            elif tuple(new[1:]) == old[1 : len(new)]:
                value = grown(value, new[0], blank)
            else:
                room = [(0, size - before) for size, before in zip(new, old, strict=True)]
                value = np.pad(value, room, constant_values=blank)
            setattr(self, field.name, value)

    def learned_bytes(self) -> int:
        """Return the memory of the arrays that it has learned, without those of its parts."""
        values = (getattr(self, f.name) for f in dataclasses.fields(self) if shape_of(f).axes)
        arrays = (each[:3] if isinstance(each, Sparse) else [each] for each in values)
        return sum(getattr(array, "nbytes", 0) for each in arrays for array in each)

    def round_links(self) -> None:
        """Round its sparse arrays' values in place, which halves their bytes in a model file.

        They keep two or three digits.
        """
        for _, value in self._learned_arrays():
            if isinstance(value, Sparse):
                round_to_16_bits(value.values)

    def rebind(self, data: Dataset) -> None:
        """Hold this Dataset in the place of its own, and drop what is cached."""
        self.__dict__ = vars(self.copy_with(data=data)) | {"width": len(data.items)}

    @property
    def reads_meanings(self) -> bool:
        """Whether it answers a query's text itself, in the place of the search."""
        return False

    def family(self) -> list["Model"]:
        """Return the models that this one is made of, at any depth, and then itself."""
        return [self]

    @cached_property
    def neighbourhood(self) -> Neighbourhood:
        """The cosines between items and between users, which give the default similarities."""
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

    def given_parts(self) -> list[Model]:
        return self.parts

    def family(self) -> list[Model]:
        return [*members_of(self.parts), self]


def members_of(models: list[Model]) -> list[Model]:
    """Return these models and all that they are made of, each once and after its parts."""
    return list(dict.fromkeys(member for model in models for member in model.family()))


def similarities(model: Model, item: int, most: int | None = None) -> Floats:
    """Return `similar_items` with a place for every item of the data.

    An item that was added after the model's arrays were made has NaN, and gives only NaN.
    """
    found = model.similar_items(item, most) if item < model.width else np.empty(0, np.float32)
    lacking = len(model.data.items) - len(found)
    return np.append(found, np.full(lacking, np.nan, np.float32)) if lacking else found


class Chart(Model):
    """A ranking that needs no user. It is cheap enough to be fitted again after new events."""

    personal = False

    scores: Floats = learned("items", blanks=True)

    def scorer(self, queries: Queries) -> Scorer:
        return RankingScorer(self, queries, self._ranking)

    def events_added(self, users: Ints) -> None:
        self.fit(self.data)

    @cached_property
    def _ranking(self) -> Ranking:
        return Ranking(self.scores, self.neutral)

    @property
    def neutral(self) -> float:
        """The score above which it speaks for an item."""
        return 0.0 if self.signed else -np.inf
