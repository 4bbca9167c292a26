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
from nextpick.data.conditions import all_hold, parse_conditions
from nextpick.data.dataset import Dataset
from nextpick.data.entities import id_text
from nextpick.data.events import Events
from nextpick.data.fields import Field
from nextpick.data.interpretation import EventWeights
from nextpick.data.queries import Queries
from nextpick.data.results import Columns, frame_of
from nextpick.data.rules import in_words
from nextpick.data.series import Series
from nextpick.kernels.pool import blocks_of, map_blocks, rows_per_block
from nextpick.kernels.select import top_k
from nextpick.lists.fallbacks import fit_fallbacks
from nextpick.lists.pipeline import Pipeline
from nextpick.lists.resolving import context_fields
from nextpick.models.base import Model, members_of
from nextpick.models.deepfm.model import DeepFM
from nextpick.models.knowledge.model import Knowledge, rules_of
from nextpick.records import Record
from nextpick.request import Request, as_list, positive
from nextpick.storage import model_file
from nextpick.support.arrays import Floats, Ints, Texts, flags, texts
from nextpick.support.deferred import pd
from nextpick.support.errors import NextpickError, listing, note, plural
from nextpick.support.progress import progress

if TYPE_CHECKING:
    from nextpick.reading.columns.roles import Chosen
    from nextpick.reading.formats.sources import Source

_NONE: Ints = np.empty(0, np.int32)


class Recommender(Record, stored_as="recommender"):
    data: Dataset
    model: Model
    fallbacks: list[Model]
    series: Series
    forced: bool = False  # it may replace a model with other data, or with more hard rules

    def __post_init__(self) -> None:
        self.series = self.series or Series.of(self.data)  # which a migration may have dropped
        for model in self._models:
            model.width = len(self.data.items)

    def __repr__(self) -> str:
        users, items = plural(len(self.data.users), "user"), plural(len(self.data.items), "item")
        return f"<Recommender: {self.model!r}, {users}, {items}>"

    def recommend(self, user: object = None, k: int = 10, **options: Any) -> pd.DataFrame:
        """One list, with reasons: for a known user, for some ids or titles, or for a newcomer.

        It takes `recent` (just viewed, oldest first), `basket` (in the cart), `liked`, `disliked`,
        `profile`, `prefer`, `text` and `recommend_all`'s options.
        """
        return frame_of(
            **self.one_list(None if user is None else id_text(user), Request.of(k, options))
        )

    def recommend_all(
        self,
        k: int = 10,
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

        The options are `context`, `repeat`, `sequels` and those of `similar_items`.
        """
        whom: dict[str, Any] = {"users": users, "histories": histories, "columns": columns}
        return frame_of(**self.batch(k, reasons=reasons, **whom, **options))

    def similar_items(
        self, item: object, k: int = 10, *, user: object = None, **options: Any
    ) -> pd.DataFrame:
        """The items most like one, given by its id or title. With `user`, those that suit them.

        The options are `where`, `exclude`, `allow`, `diversity` and `max_per`.
        """
        items, request, history = self.data.items, Request.of(k, options, for_one=False), None
        anchor = items.find(item)
        if user is not None and self.knows(id_text(user)):
            history = Queries.of_ids(self.data, [id_text(user)])
        elif user is not None:
            note(f"Unknown user {id_text(user)!r}: these are the similar items for anyone.")
        lists = self.pipeline.similar(anchor, request, history)
        found = lists.items[0, : lists.lengths[0]]
        scores = lists.scores[0, : len(found)].astype(float)
        return frame_of(
            rank=np.arange(len(found)) + 1,
            item_id=items.ids[found],
            title=items.titles[found],
            score=scores,
        )

    def similar_users(
        self, user: object, k: int = 10, where: str | Iterable[str] = ()
    ) -> pd.DataFrame:
        """The users most like a known one. `where` holds conditions on the users' fields."""
        users, wanted = self.data.users, positive(k, "k")
        position = users.position.get(id_text(user))
        fresh = self.data.fresh
        if position is None or (fresh and fresh.are_forgotten([id_text(user)])[0]):
            example = f" Known ids look like {users.ids[0]!r}." if len(users) else ""
            raise NextpickError(f"No user has the id {id_text(user)!r}.{example}")
        others = all_hold(parse_conditions(where, users.fields), users.fields, len(users))[None]
        others &= self.data.is_customer
        others[0, position] = False
        similarities = self.model.similar_users(position)[None]
        if fresh:  # only those who could be listed are looked up
            (near,), _ = top_k(
                similarities, others, min(wanted + fresh.forgotten_count, len(users)), above=0
            )
            others[0, near[fresh.are_forgotten(users.ids[near]) & (near >= 0)]] = False
        found, scores = top_k(similarities, others, min(wanted, len(users)), above=0)
        ids = users.ids[found[found >= 0]]
        if not len(ids):
            note(f"No other user has anything in common with {id_text(user)!r}.")
        ranks = np.arange(len(ids)) + 1
        return frame_of(rank=ranks, user_id=ids, score=scores[found >= 0].astype(float))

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
        scores = self.predictions(user_ids, items, context)
        return frame_of(user_id=user_ids, item_id=item_ids, score=scores)

    def add_items(self, items: Source, columns: Chosen | None = None) -> None:
        """Add items to the catalogue, or change known ones. They count at once."""
        from nextpick.reading.additions import item_rows, with_items

        if not columns and (values := item_rows(self.data, items)):
            self.take_in(self.data.change_items(values, values, {}))
        else:
            self._adopt(*with_items(self.data, items, columns))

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

    def one_list(self, user: str | None, request: Request) -> Columns:
        start = self.queries_for([user]) if user is not None else Queries.of_ids(self.data, [""])
        return self.pipeline.rows(start, request, np.array([user or np.nan], object), reasons=True)

    def batch(
        self,
        k: int = 10,
        *,
        users: Iterable[object] | None = None,
        histories: Source | None = None,
        columns: Chosen | None = None,
        reasons: bool = False,
        **options: Any,
    ) -> Columns:
        """`recommend_all` as columns, which go to a file quicker than a frame does."""
        request, data = Request.of(k, options, for_one=False), self.data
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
        elif data.fresh:
            queries = Queries.of_ids(data, ids)
        else:  # which spares looking every id up
            queries = Queries.of_users(data, np.flatnonzero(data.is_customer))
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
        fresh = self.data.fresh
        if fresh and (user_id in fresh.by_user or fresh.are_forgotten([user_id])[0]):
            return user_id in fresh.by_user
        return user_id in self.data.users.position

    def hard_rules(self) -> set[str]:
        return in_words(rules_of([self.model, *self.fallbacks]), self.data)

    def predictions(
        self, user_ids: Texts, items: Ints, context: Mapping[str, Field] | None = None
    ) -> Floats:
        model, (rows, distinct) = self.model, pd.factorize(user_ids)
        items, everyone = (
            np.where(items < model.width, items, -1),
            Queries.of_ids(self.data, distinct),
        )
        if isinstance(model, DeepFM) and self.data.interpretation.labelled:
            users = everyone.users[rows]
            return model.chances(Events(user=users, item=items, context=dict(context or {})))
        order, scores = np.argsort(rows), np.empty(len(rows))
        starts = np.searchsorted(rows[order], np.arange(len(distinct) + 1))

        def work(block: slice) -> None:
            pairs, queries = order[starts[block.start] : starts[block.stop]], everyone.take(block)
            scores[pairs] = model.predict(
                queries.within(model.width), rows[pairs] - block.start, items[pairs]
            )

        map_blocks(work, blocks_of(len(distinct), rows_per_block(model.width)), "Predicting")
        return scores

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
    return Recommender(data=answering, model=fitted, fallbacks=fallbacks, series=series)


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
