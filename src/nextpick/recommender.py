"""The object that users hold: a fitted model, its fallbacks, and everything needed to answer."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

import nextpick
from nextpick.arrays import Ints
from nextpick.data.conditions import all_hold, parse_conditions
from nextpick.data.dataset import Dataset
from nextpick.data.entities import id_text
from nextpick.data.results import frame_of
from nextpick.data.rules import EventWeights
from nextpick.data.series import Series
from nextpick.deferred import pd
from nextpick.engine import Engine
from nextpick.errors import NextpickError, listing, note, plural
from nextpick.kernels.select import top_k
from nextpick.lists.controls import ListOptions, positive
from nextpick.lists.fallbacks import fit_fallbacks
from nextpick.models.base import Model
from nextpick.models.knowledge.model import Knowledge
from nextpick.progress import progress
from nextpick.storage import model_file

if TYPE_CHECKING:
    from nextpick.reading.columns.roles import Chosen
    from nextpick.reading.formats.sources import Source


class Recommender(Engine, stored_as="recommender"):
    def __repr__(self) -> str:
        users, items = plural(len(self.data.users), "user"), plural(len(self.data.items), "item")
        return f"<Recommender: {self.model!r}, {users}, {items}>"

    def recommend(
        self,
        user: object = None,
        k: int = 10,
        *,
        liked: Any = (),
        disliked: Any = (),
        profile: Mapping[str, object] | None = None,
        text: str | None = None,
        prefer: str | Iterable[str] = (),
        context: Mapping[str, object] | None = None,
        **options: Unpack[ListOptions],
    ) -> pd.DataFrame:
        """One list, with reasons: for a known user, a basket of ids or titles, or a newcomer."""
        controls = self.controls(k, options)
        user_id = None if user is None else id_text(user)
        start = None if user_id is None else self.queries_for([user_id])
        query = self.query(start, liked, disliked, profile, text, prefer, context)
        return frame_of(**self.answer(query, controls, np.array([user_id or np.nan], object)))

    def recommend_all(
        self,
        k: int = 10,
        *,
        users: Iterable[object] | None = None,
        reasons: bool = False,
        context: Mapping[str, object] | None = None,
        **options: Unpack[ListOptions],
    ) -> pd.DataFrame:
        """A list for every known user, or for each of `users`."""
        return frame_of(**self.batch(k, users=users, reasons=reasons, context=context, **options))

    def similar_items(
        self, item: object, k: int = 10, **options: Unpack[ListOptions]
    ) -> pd.DataFrame:
        """The items most like one, given by its id or title."""
        lists = self.nearest_items(self.data.items.find(item), self.controls(k, options))
        found, items = lists.items[0, : lists.lengths[0]], self.data.items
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

        fields = self.model.context_fields()
        user_ids, item_ids, context = read_pairs(pairs, columns, self.data, fields)
        users, items = self.data.users.positions(user_ids), self.data.items.positions(item_ids)
        if self.data.fresh:
            users[self.data.fresh.are_forgotten(user_ids)] = -1
        if strangers := int(np.count_nonzero(((users < 0) & (user_ids != "")) | (items < 0))):
            note(
                "With an unknown user or item, and so given what is usual: "
                f"{plural(strangers, 'pair')}."
            )
        scores = self.predictions(users, items, context)
        return frame_of(user_id=user_ids, item_id=item_ids, score=scores)

    def add_items(self, items: Source, columns: Chosen | None = None) -> None:
        """Add items to the catalogue, or change known ones. They count at once."""
        from nextpick.reading.additions import item_rows, with_items

        if not columns and (values := item_rows(self.data, items)):
            self.take_in(self.data.change_items(values, values, {}))
        else:
            self._adopt(*with_items(self.data, items, columns), np.empty(0, np.int32))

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

    def prepare_for_changes(self) -> None:
        """Do now what the first change to an item would have to do."""
        self.data.items.prepare_for_changes()

    def take_in(self, items: Ints) -> None:
        """Take account of items that have been added to `data`, or changed, in place."""
        if len(items):
            self._adopt(self.data, items, np.empty(0, np.int32))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file that holds everything. An earlier one stays whole if this fails."""
        sizes = {"items": len(self.data.items), "users": len(self.data.users)}
        with progress(f"Writing {path}"):
            model_file.write(self, sizes, path, nextpick.__version__)

    def _adopt(self, data: Dataset, items: Ints, users: Ints) -> None:
        model = self.model.updated(data, items, users)
        kept = [each.updated(data, items, users) for each in self.fallbacks]
        fallbacks = fit_fallbacks(data, model, kept)
        series = self.series.widened(len(data.items))
        self.__dict__ = vars(self.but(data=data, model=model, fallbacks=fallbacks, series=series))


def fit(data: Dataset, model: Model, knowledge: Knowledge | None, seed: int) -> Recommender:
    answering = data.with_own_items().but(log=None, kept=None)
    given = [knowledge.fitted(answering)] if knowledge else []  # first, so a bad rule fails early
    fitted = model.fitted(data.but(), seed)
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
