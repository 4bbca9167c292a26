"""The object that users hold: a fitted model, its fallbacks, and everything needed to answer."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

import nextpick
from nextpick.auto.model import Auto
from nextpick.data.dataset import Dataset
from nextpick.data.describing import described_item, described_user
from nextpick.data.entities import id_text
from nextpick.data.fields import Field
from nextpick.data.interpretation import EventWeights
from nextpick.data.queries import Queries
from nextpick.data.results import Columns, frame_of
from nextpick.data.rules import facts_for, in_words
from nextpick.data.series import Series
from nextpick.lists.audience import audience, everyone
from nextpick.lists.fallbacks import fit_fallbacks
from nextpick.lists.pipeline import Pipeline
from nextpick.lists.placements import Placements
from nextpick.lists.predicting import predictions
from nextpick.lists.resolving import context_fields
from nextpick.lists.similar_users import similar_users
from nextpick.models.base import Model, members_of
from nextpick.models.knowledge.model import Knowledge, rules_of
from nextpick.recipe import recipe_of
from nextpick.records import Record, unsaved
from nextpick.request import FOR_MANY, FOR_RERANKING, OPTIONS, Request, as_list, positive
from nextpick.storage import model_file
from nextpick.support.arrays import Ints, Texts, flags, texts
from nextpick.support.deferred import pd
from nextpick.support.errors import NextpickError, listing, note, plural
from nextpick.support.progress import progress

if TYPE_CHECKING:
    from nextpick.reading.columns.roles import Chosen
    from nextpick.reading.formats.sources import Source

EXPLAINED = 10  # rows of a reranking, unless all are asked for

_NONE: Ints = np.empty(0, np.int32)


class Recommender(Record, stored_as="recommender"):
    data: Dataset
    model: Model
    fallbacks: list[Model]
    series: Series
    forced: bool = False  # it may replace a model with other data, or with more hard rules
    recipe: dict[str, Any] | None = None  # how to train it again, if it came from files
    placements_file: str | None = unsaved()  # the one to use where none is named

    def __post_init__(self) -> None:
        self.series = self.series or Series.of(self.data)  # which a migration may have dropped
        for model in self._models:
            model.width = len(self.data.items)

    def __repr__(self) -> str:
        users, items = plural(len(self.data.users), "user"), plural(len(self.data.items), "item")
        return f"<Recommender: {self.model!r}, {users}, {items}>"

    def recommend(self, user: object = None, k: int | None = None, **options: Any) -> pd.DataFrame:
        """One list, with reasons: for a known user, for some ids or titles, or for a newcomer.

        It takes `recent` (just viewed, oldest first), `basket` (in the cart), `liked`, `disliked`,
        `profile`, `prefer`, `text` and `recommend_all`'s options. By default `k` is 10.
        """
        request, (query, user_ids) = self.request(k, options), self._query_of(user)
        return frame_of(**self.pipeline.rows(query, request, user_ids, reasons=True))

    def recommend_all(
        self,
        k: int | None = None,
        *,
        users: Iterable[object] | None = None,
        histories: Source | None = None,
        columns: Chosen | None = None,
        reasons: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """A list for every known user, for each of `users`, or for each user in `histories`.

        That is a table of events, read with `columns` as `add_events` reads one. Its rows come
        after any history that the model has, and nothing is stored.

        The options are `context`, `repeat`, `sequels`, `explore` and those of `similar_items`.
        """
        whom: dict[str, Any] = {"users": users, "histories": histories, "columns": columns}
        return frame_of(**self.batch(k, reasons=reasons, **whom, **options))

    def similar_items(
        self, item: object, k: int | None = None, *, user: object = None, **options: Any
    ) -> pd.DataFrame:
        """The items most like one, given by its id or title. With `user`, those that suit them.

        The options are `where`, `exclude`, `exclude_from`, `allow`, `diversity`, `max_per`,
        `boost`, `pin`, `show`, and `placement`, which names a table of the file `placements`.
        """
        request, anchor = self.request(k, options, FOR_MANY), self.data.items.find(item)
        user_id = "" if user is None else id_text(user)
        if user is not None and not self.knows(user_id):
            note(f"Unknown user {user_id!r}: these are the similar items for anyone.")
        return frame_of(**self.pipeline.similar(anchor, request, user_id))

    def similar_users(
        self, user: object, k: int = 10, where: str | Iterable[str] = ()
    ) -> pd.DataFrame:
        """The users most like a known one. `where` holds conditions on the users' fields."""
        found = similar_users(self.data, self.model, id_text(user), positive(k, "k"), where)
        return frame_of(**found)

    def rerank(
        self, items: Iterable[object], user: object = None, *, reasons: bool = False, **options: Any
    ) -> pd.DataFrame:
        """All of these item ids, best first and each once, such as for the results of a search.

        Seen items stay, and unknown ones come last. Only hard rules and hiding remove any. The
        first ten rows have reasons or, with `reasons`, all. It takes those options of `recommend`
        that remove no item.
        """
        request = self.request(None, options, FOR_RERANKING)
        query, user_ids = self._query_of(user)
        return frame_of(**self.reranked(query, user_ids, items, request, reasons))

    def audience(self, item: object, k: int = 10, *, repeat: bool = False) -> pd.DataFrame:
        """The users most likely to want an item that they have not seen or, with `repeat`, have."""
        sources, permissions = self.pipeline.sources, self.pipeline.permissions
        item, k = self.data.items.find(item), positive(k, "k")
        return frame_of(**audience(sources, permissions, item, k, repeat))

    def item(self, item: object) -> dict[str, Any]:
        """An item's fields as lists see them, by its id or title."""
        return described_item(self.data, item)

    def user(self, user: object) -> dict[str, Any]:
        """A user's facts and history as lists see them."""
        return described_user(self.data, id_text(user))

    def predict(self, pairs: Source, columns: Chosen | None = None) -> pd.DataFrame:
        """For each row of users and items, in order, the expected rating or chance of a click."""
        from nextpick.reading.pairs import read_pairs

        fields = context_fields([self.model])
        user_ids, item_ids, context = read_pairs(pairs, columns, self.data, fields)
        items = self.data.items.positions(item_ids)
        known = flags(not user or self.knows(user) for user in user_ids.tolist())
        if strangers := int(np.count_nonzero(~known | (items < 0))):
            note(
                "With an unknown user or item, and so given what is usual: "
                f"{plural(strangers, 'pair')}."
            )
        scores = predictions(self.data, self.model, user_ids, items, context)
        return frame_of(user_id=user_ids, item_id=item_ids, score=scores)

    def add_items(self, items: Source, columns: Chosen | None = None) -> None:
        """Add items to the catalogue, or change known ones. They count at once."""
        from nextpick.reading.additions import item_rows, with_items

        if not columns and (values := item_rows(self.data, items)):
            restored = dict.fromkeys(values, False)
            self.take_in(self.data.change_items(values, values, {}, restored))
        else:
            data, changed = with_items(self.data, items, columns)
            self._adopt(data.copy_with(removed=data.removed - {*data.items.ids[changed]}), changed)
        self._amended()

    def add_events(
        self,
        events: Source | None = None,
        columns: Chosen | None = None,
        event_weights: EventWeights | None = None,
    ) -> None:
        """Add events, of known or new users and items. They count at once.

        Those of an unknown type are kept, and count once `event_weights` gives it a meaning.
        """
        from nextpick.reading.additions import explained, read_more_events

        data, added = explained(self.data, event_weights or {})
        if events is not None:
            data, read = read_more_events(data, events, columns)
            added = added.followed_by(read)
        data = data.extended(data.items, data.users, added)
        new_items = np.arange(len(self.data.items), len(data.items))
        self._adopt(data, new_items, np.unique(added.user[added.user >= 0]))
        self._amended()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file that holds everything. An earlier one stays whole if this fails."""
        sizes = {"items": len(self.data.items), "users": len(self.data.users)}
        for model in self._models if vars(self).pop("_has_changed", False) else ():
            model.widen()
        with progress(f"Writing {path}"):
            model_file.write(self, sizes, path, nextpick.__version__)

    # The commands, the server, evaluation and the cluster use what follows.

    @cached_property
    def pipeline(self) -> Pipeline:
        return Pipeline(self.data, [self.model, *self.fallbacks], self.series)

    def request(
        self, k: int | None, options: Mapping[str, Any], known: Collection[str] = OPTIONS
    ) -> Request:
        """From the `known` options, and from `placement` with its file, `placements`."""
        if "placement" not in options and "placements" not in options:
            return Request.of(k, options, known)
        options = dict(options)
        name, file = options.pop("placement", None), options.pop("placements", None)
        if name is None:
            return Request.of(k, options, known)
        file = file or self.placements_file
        placements = Placements.read(file) if file else Placements({})
        return placements.named(name).request(k, options, self.data.items, known)

    def reranked(
        self, query: Queries, user_ids: Texts, items: Any, request: Request, reasons: bool
    ) -> Columns:
        ids = texts(dict.fromkeys(map(id_text, as_list(items))))
        return self.pipeline.reranked(
            query, ids, request, user_ids, len(ids) if reasons else EXPLAINED
        )

    def batch(
        self,
        k: int | None = None,
        *,
        users: Iterable[object] | None = None,
        histories: Source | None = None,
        columns: Chosen | None = None,
        reasons: bool = False,
        **options: Any,
    ) -> Columns:
        """`recommend_all` as columns, which go to a file quicker than a frame does."""
        request, data = self.request(k, options, FOR_MANY), self.data
        if histories is not None:
            from nextpick.reading.additions import read_histories

            if users is not None:
                raise NextpickError("Give users or histories, not both.")
            as_read, ids, events = read_histories(data, histories, columns)
            queries = Queries.of_ids(data, ids).continued_by(as_read, events)
        elif columns:
            raise NextpickError("Columns are named for a table of histories, and none was given.")
        elif users is not None:
            queries = self.queries_for(ids := texts(map(id_text, as_list(users))))
        elif not len(ids := data.customer_ids):
            raise NextpickError("The model knows no users. Ask for one list, or name some.")
        else:
            queries = everyone(data, ids)
        return self.pipeline.rows(queries, request, ids, reasons)

    def queries_for(self, user_ids: Sequence[str] | Texts) -> Queries:
        queries = Queries.of_ids(self.data, user_ids)
        if queries.users.min(initial=0) < 0:
            absent = (user_ids[at] for at in np.flatnonzero(queries.users < 0).tolist())
            if new := list(dict.fromkeys(repr(each) for each in absent if not self.knows(each))):
                who = "user" if len(new) == 1 else "users"
                note(f"Unknown {who} {listing(new, 3)}: treated as new.")
        return queries

    def knows(self, user_id: str) -> bool:
        return self.data.knows(user_id)

    @cached_property
    def user_fields(self) -> Mapping[str, Field]:
        """The facts that may be given about a user."""
        return facts_for(rules_of([self.model, *self.fallbacks]), self.data)

    def hard_rules(self) -> set[str]:
        return in_words(rules_of([self.model, *self.fallbacks]), self.data)

    def prepare_for_changes(self) -> None:
        """Do now what the first change to an item would have to do."""
        self.data.items.prepare_for_changes()
        self.take_in(np.zeros(1, np.int32))

    def take_in(self, items: Ints) -> None:
        """Take account of items of `data` that have been added or changed in place."""
        if not len(items):
            return
        for model in self._models:
            if isinstance(model, Auto):
                model.prepare_for_changes()
        for model in self._models:
            if type(model).scorer is Model.scorer:  # it scores every item, so needs room for each
                model.widen()
            model.update(items, _NONE)
        self._changed()

    def _query_of(self, user: object) -> tuple[Queries, Texts]:
        if user is None:
            return Queries.of_ids(self.data, [""]), np.array([np.nan], object)
        return self.queries_for([id_text(user)]), np.array([id_text(user) or np.nan], object)

    def _amended(self) -> None:
        self.recipe = self.recipe and self.recipe | {"is_amended": True}

    def _adopt(self, data: Dataset, items: Ints, users: Ints | None = None) -> None:
        self.data = data
        for model in self._models:
            model.rebind(data)
            model.widen()
        self.take_in(items)
        if users is not None:
            for model in self._models:
                model.update(_NONE, users)
        self.fallbacks = fit_fallbacks(data, self.model, self.fallbacks)
        self._changed()

    def _changed(self) -> None:
        self.series = self.series.widened(len(self.data.items))
        vars(self).update(_has_changed=True)
        vars(self).pop("pipeline", None)

    @property
    def _models(self) -> list[Model]:
        return members_of([self.model, *self.fallbacks])


def fit(data: Dataset, model: Model, knowledge: Knowledge | None, seed: int) -> Recommender:
    answering = data.with_own_items().copy_with(log=None, kept=None)
    given = [knowledge.fitted(answering)] if knowledge else []  # first, so a bad rule fails early
    fitted = model.fitted(data.copy_with(), seed)
    for member in fitted.family():
        member.rebind(answering)
    fallbacks, series = fit_fallbacks(answering, fitted, given), Series.of(answering)
    trained = Recommender(data=answering, model=fitted, fallbacks=fallbacks, series=series)
    return trained.copy_with(recipe=recipe_of(data, model, knowledge, seed))


def check_rules(served: Iterable[str], new: Collection[str]) -> None:
    if lacking := sorted(each for each in served if each not in new):
        raise NextpickError(
            f"The new model lacks {listing(lacking)}, which the one before it has. Train it with "
            "the same rules and users table or, to drop them, with --force."
        )


def read_model(path: str | os.PathLike[str], *, lazily: bool = True) -> Recommender:
    """Open a model file. Its large arrays are read when a query first needs them."""
    import_module("nextpick.registry")  # the file names models by their classes
    recommender = model_file.read(path, lazily)
    if not isinstance(recommender, Recommender):
        raise NextpickError(f"{path} is not a nextpick model.")
    return recommender
