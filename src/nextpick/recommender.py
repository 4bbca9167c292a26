"""The object that users hold: a fitted model, its fallbacks, and everything needed to answer."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

import nextpick
from nextpick.data.entities import id_text
from nextpick.data.fresh import ADDED
from nextpick.data.meaning.interpretation import EventWeights
from nextpick.data.report.describing import described_item, described_user
from nextpick.data.results import Coded, Columns, frame_of, joined, joined_by, with_numbered_ids
from nextpick.keywords import spelled_out
from nextpick.lists.askers import Asker, Askers
from nextpick.lists.audience import audience
from nextpick.lists.capping import capped
from nextpick.lists.exclusions import users_excluded_by
from nextpick.lists.placements import NO_PLACEMENT, Placements, current_placements
from nextpick.lists.predicting import predictions
from nextpick.lists.resolving import context_fields
from nextpick.lists.shelves import Page, as_columns
from nextpick.lists.similar_users import similar_users
from nextpick.live.trained import Trained
from nextpick.live.validating import validate_items
from nextpick.models.factors.als import ALS
from nextpick.models.factors.base import Factors, factors_among
from nextpick.records import unsaved
from nextpick.request import (
    FOR_ONE_ALONE,
    OPTIONS,
    BatchOptions,
    ListOptions,
    Request,
    RerankOptions,
    SearchOptions,
    SimilarOptions,
    Use,
    applying_to,
    as_list,
    check_options,
    is_many,
    positive,
)
from nextpick.storage import model_file
from nextpick.support.arrays import Floats, Texts, flags, texts
from nextpick.support.deferred import pd
from nextpick.support.errors import NextpickError, listing, note, plural
from nextpick.support.markup import as_html
from nextpick.support.progress import progress

if TYPE_CHECKING:
    from nextpick.reading.columns.roles import Chosen
    from nextpick.reading.formats.sources import Source


class Recommender(Trained, stored_as="recommender"):
    """A trained model with all that it needs to answer. `train` and `load` give one."""

    forced: bool = False  # it may replace a model with other data, or with more hard rules
    recipe: dict[str, Any] | None = None  # how to train it again, if it came from files
    placements_file: str | None = unsaved()  # the one to use where none is named
    log_lists: Callable[..., Texts] | None = unsaved()  # writes an answer to its store

    def __repr__(self) -> str:
        users, items = plural(len(self.data.users), "user"), self.data.items.counted
        return f"<Recommender: {self.model!r}, {users}, {items}>"

    def _repr_html_(self) -> str:
        data, model = self.data, self.model
        sizes = f"{plural(int(data.is_customer.sum()), 'user')} and {data.items.counted}"
        settings = [
            f"{name} = {each}" for name, each in model.settings().items() if each is not None
        ]
        return as_html(
            f"Recommender: {model.name}",
            f"It knows {sizes}. Where it has no opinion, these answer in turn: "
            f"{listing(each.name for each in self.fallbacks)}.",
            model.report() or settings,
            [
                f"Hard rule: {': '.join(filter(None, (rule.when, rule.then)))}"
                for rule in self.pipeline.rules
                if rule.is_hard
            ],
        )

    @spelled_out(ListOptions)
    def recommend(
        self, user: object = None, k: int | None = None, **options: Unpack[ListOptions]
    ) -> pd.DataFrame:
        """A list with reasons: for a known user, for some likes or a cart, or for a newcomer.

        Args:
            user: An id, several ids for a list each, or None for someone unknown.
            k: The length of a list. By default the placement's, or 10.
        """
        if is_many(user) and options.keys().isdisjoint(FOR_ONE_ALONE):
            return self._frame(self.batch(k, users=as_list(user), reasons=True, **options))
        return self._frame(self.rows_for(user, self.request(k, options)))

    @spelled_out(BatchOptions)
    def recommend_all(
        self,
        k: int | None = None,
        *,
        users: Iterable[object] | None = None,
        histories: Source | None = None,
        columns: Chosen | None = None,
        reasons: bool = False,
        cap: str | None = None,
        log: bool = False,
        **options: Unpack[BatchOptions],
    ) -> pd.DataFrame:
        """A list for every known user, or for some.

        Args:
            k: The length of a list. By default the placement's, or 10.
            users: Only these users.
            histories: Only the users in this table of events. Its rows come after any history
                that the model has, and nothing is stored.
            columns: The roles of that table's columns, where its headers do not tell.
            reasons: Explain each row, which takes longer.
            cap: A field, such as the stock. An item goes to no more users than that says: to
                those who want it most.
            log: Write the lists to the feedback store, and give each row its `list_id`.
        """
        whom: dict[str, Any] = {"users": users, "histories": histories, "columns": columns}
        return self._frame(self.batch(k, reasons=reasons, cap=cap, log=log, **whom, **options))

    @spelled_out(ListOptions)
    def shelves(
        self,
        placement: str,
        user: object = None,
        k: int | None = None,
        *,
        item: object = None,
        query: str | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """The lists of one page, each with its heading. No product stands in two of them.

        Args:
            placement: One with `shelves`, or any other for a single shelf.
            user: An id, or None for someone unknown.
            k: The most rows of a shelf. By default its placement's, or 10.
            item: The id or title of the item that the page is about.
            query: The text that the page is a search for.
        """
        if is_many(user):
            raise NextpickError("Shelves are for one user.")
        asked, data = dict(options), self.data
        placements = self._placements(asked.pop("placements", None)).shelves_of(placement)
        check_options(asked, OPTIONS)
        page = Page(
            self.pipeline,
            lambda each, use: each.request(k, applying_to(use, asked), data, use),
            cache(lambda at: Askers.of(data, [Asker.of(user)], at)),
            None if item is None else data.items.id_of(item),
            query,
        )
        shelves = page.shelves(placements)
        for each in page.notes(shelves):
            note(each)
        return self._frame(as_columns(shelves, page.left_out))

    @spelled_out(SearchOptions)
    def search(
        self,
        text: str | Iterable[str] | None = None,
        user: object = None,
        k: int | None = None,
        *,
        queries_from: Source | None = None,
        reasons: bool | None = None,
        **options: Unpack[SearchOptions],
    ) -> pd.DataFrame:
        """The items that match a text, the best first. Typos and half-typed words are understood.

        Args:
            text: What is wanted, or several texts for a list each.
            user: An id. Their taste decides among the items that match about equally.
            k: The length of a list. By default the placement's, or 10.
            queries_from: In the place of `text`, a table with the column `query`.
            reasons: Explain each row. By default a single text's rows are explained.
        """
        if (text is None) == (queries_from is None) or is_many(user):
            raise NextpickError("Give either a text or queries_from, and one user at most.")
        if queries_from is not None:
            from nextpick.reading.pairs import read_queries

            text = read_queries(queries_from)
        if not (searches := list(dict.fromkeys(map(str, as_list(text))))):
            raise NextpickError("There is no text to search for.")
        request = replace(self.request(k, options, "search"), searches=searches)
        explains = not is_many(text) if reasons is None else reasons
        return self._frame(self._rows(user, request if explains else replace(request, explained=0)))

    @spelled_out(SimilarOptions)
    def similar_items(
        self,
        item: object,
        k: int | None = None,
        *,
        user: object = None,
        **options: Unpack[SimilarOptions],
    ) -> pd.DataFrame:
        """The items most like one.

        Args:
            item: An id or a title. With several, the column `to_item_id` says whose each row is.
            k: The length of a list. By default the placement's, or 10.
            user: Choose among the similar items those that suit this user.
        """
        request, items = self.request(k, options, "similar"), self.data.items
        anchors = dict.fromkeys(map(items.id_of, as_list(item)))
        found = {
            each: self._rows(user, replace(request, like=each, explained=0)) for each in anchors
        }
        return self._frame(joined_by("to_item_id", found, is_many(item)))

    def similar_users(
        self, user: object, k: int = 10, where: str | Iterable[str] = ()
    ) -> pd.DataFrame:
        """The users most like a known one.

        Args:
            user: An id. With several, the column `to_user_id` says whose each row is.
            k: The length of a list.
            where: Conditions on the users' facts.
        """
        self._merge_added()
        k, ids, where = positive(k, "k"), map(id_text, as_list(user)), as_list(where or None)
        found = {each: similar_users(self.data, self.model, each, k, where) for each in ids}
        return self._frame(joined_by("to_user_id", found, is_many(user)))

    @spelled_out(RerankOptions)
    def rerank(
        self,
        items: Iterable[object],
        user: object = None,
        *,
        reasons: bool = False,
        **options: Unpack[RerankOptions],
    ) -> pd.DataFrame:
        """All of some items, best first and each once, such as for the results of a search.

        Seen items stay, and unknown ones come last. Only hard rules, hiding, stock and expiry
        remove any.

        Args:
            items: Their ids.
            user: An id, several ids for an order each, or None for someone unknown.
            reasons: Explain every row, and not only the first ten.
        """
        request = self.request(None, options, "rerank")
        return self._frame(self.rows_for(user, request.reranking(as_list(items), reasons)))

    def audience(
        self, item: object, k: int = 10, *, repeat: bool = False, exclude_from: Source | None = None
    ) -> pd.DataFrame:
        """The users most likely to want an item.

        Args:
            item: An id or a title. With several, the column `item_id` says whose each row is.
            k: How many users.
            repeat: Include those who have seen it, unless they disliked it.
            exclude_from: A table of users to leave out, or of pairs of a user and an item.
        """
        self._merge_added()
        pipeline, items, k = self.pipeline, self.data.items, positive(k, "k")
        left_out = users_excluded_by(exclude_from)
        found = {
            each: audience(pipeline, each, k, repeat, left_out(items.ids_of_product(each)))
            for each in map(items.id_of, as_list(item))
        }
        return self._frame(joined_by("item_id", found, is_many(item)))

    def item(self, item: object) -> dict[str, Any]:
        """An item's fields as lists see them.

        Args:
            item: An id or a title.
        """
        return described_item(self.data, item)

    def user(self, user: object) -> dict[str, Any]:
        """A user's facts and history as lists see them.

        Args:
            user: An id.
        """
        return described_user(self.data, id_text(user))

    def item_vectors(self) -> pd.DataFrame:
        """Return a frame with a row of factors for each item that has events, indexed by its id.

        They are the model's own. If it has none, they come from an `als` that is trained now.
        """
        self._merge_added()
        items = self.data.items
        return self._vectors(f"{items.noun}_id", items.product_ids, self._factors.item_vectors)

    def user_vectors(self) -> pd.DataFrame:
        """Return a frame with a row of factors for each user as of training, indexed by their id.

        They are to be multiplied with those of `item_vectors`.
        """
        self._merge_added()
        return self._vectors("user_id", self.data.users.ids, self._factors.user_vectors)

    def predict(self, pairs: Source, columns: Chosen | None = None) -> pd.DataFrame:
        """For each row of users and items, in order, the expected rating or chance of a click.

        Args:
            pairs: A table of users and items.
            columns: The roles of its columns, where its headers do not tell.
        """
        from nextpick.reading.pairs import read_pairs

        fields = context_fields([self.model])
        user_ids, item_ids, context = read_pairs(pairs, columns, self.data, fields)
        items = self.data.items.positions(item_ids)
        known = flags(not user or self.data.knows(user) for user in user_ids.tolist())
        if strangers := int(np.count_nonzero(~known | (items < 0))):
            note(
                "With an unknown user or item, and so given what is usual: "
                f"{plural(strangers, 'pair')}."
            )
        scores = predictions(self.data, self.model, user_ids, items, context)
        return self._frame({"user_id": user_ids, "item_id": item_ids, "score": scores})

    def add_items(self, items: Source, columns: Chosen | None = None) -> None:
        """Add items to the catalogue, or change known ones. They count at once.

        Args:
            items: A table of items, such as a frame or a list of dicts.
            columns: The roles of its columns, where its headers do not tell.
        """
        from nextpick.reading.added_items import read_item_rows

        rows, new = read_item_rows(self.data, items, columns)
        changes = validate_items(self.data, rows, {name: f.kind for name, f in new.fields.items()})
        self._change_items([each._replace(change=ADDED) for each in changes], new)
        self._mark_as_amended()

    def add_events(
        self,
        events: Source | None = None,
        columns: Chosen | None = None,
        event_weights: EventWeights | None = None,
    ) -> None:
        """Add events, of known or new users and items. They count at once.

        Args:
            events: A table of events. Those of an unknown type are kept for later.
            columns: The roles of its columns, where its headers do not tell.
            event_weights: Meanings for event types, which also make the kept events count.
        """
        from nextpick.reading.added_events import read_added

        data = self.data
        if event_weights:
            data = data.copy_with(
                interpretation=data.interpretation.with_event_weights(event_weights)
            )
        if events is not None:
            self._add_events(read_added(data, events, columns))
        if event_weights:
            self._merge_added(event_weights)
        self._mark_as_amended()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file that holds everything. An earlier one stays whole if this fails.

        Args:
            path: The file, whose name usually ends in `.nextpick`.
        """
        self.write(path)

    # The commands, the server, evaluation and the cluster use what follows.

    def write(self, path: str | os.PathLike[str], as_read: os.stat_result | None = None) -> None:
        """Write the model file. With `as_read` it rewrites that very file, and keeps its time."""
        self._settle()
        items = self.data.items
        sizes = {"items": len(items), "offers": len(items.offers), "users": len(self.data.users)}
        with progress(f"Writing {path}"):
            model_file.write(self, sizes, path, nextpick.__version__, as_read)

    def request(self, k: int | None, options: Mapping[str, Any], use: Use = "one") -> Request:
        """Return the request of these options, and of their `placement` from `placements`."""
        options = dict(options)
        name, file = options.pop("placement", None), options.pop("placements", None)
        placement = NO_PLACEMENT if name is None else self._placements(file).named(str(name))
        return placement.request(k, options, self.data, use)

    def batch(
        self,
        k: int | None = None,
        *,
        users: Iterable[object] | None = None,
        histories: Source | None = None,
        columns: Chosen | None = None,
        reasons: bool = False,
        cap: str | None = None,
        log: bool = False,
        **options: Any,
    ) -> Columns:
        """Return the rows of `recommend_all` as columns, which are quicker to write."""
        if log and not self.log_lists:
            raise NextpickError("To log lists, load the model from its file, with a store.")
        if not self.model.personal or (users is None and histories is None):
            self._merge_added()
        request, data = self.request(k, options, "batch"), self.data
        if histories is not None:
            from nextpick.reading.added_events import read_histories

            if users is not None:
                raise NextpickError("Give users or histories, not both.")
            as_read, ids, events = read_histories(data, histories, columns)
            askers = Askers.continuing(as_read, ids, events, request.at)
        elif columns:
            raise NextpickError("Columns are named for a table of histories, and none was given.")
        elif users is not None:
            askers = Askers.of_ids(data, texts(map(id_text, as_list(users))), request.at)
        elif not len((askers := Askers.everyone(data, request.at)).ids):
            raise NextpickError("The model knows no users. Ask for one list, or name some.")
        request, pipeline = request if reasons else replace(request, explained=0), self.pipeline
        answer = capped(pipeline, askers, request, cap) if cap else pipeline.run(askers, request)
        rows = answer.told()
        if log and self.log_lists:
            list_ids = self.log_lists(self, answer, options.get("placement"))
            return {**rows, "list_id": Coded(list_ids, (answer.lists.items >= 0).nonzero()[0])}
        return rows

    def _placements(self, file: Any) -> Placements:
        file = file or self.placements_file
        return current_placements(file) if file else Placements({})

    def _frame(self, columns: Columns) -> pd.DataFrame:
        return with_numbered_ids(frame_of(**columns), self.data.numbered_ids)

    @cached_property
    def _factors(self) -> Factors:
        return factors_among(self.model.family()) or ALS().fitted(self.data)

    def _vectors(self, name: str, ids: Texts, vectors: Floats) -> pd.DataFrame:
        vectors, ids = vectors[:, : self._factors.settings()["factors"]], ids[: len(vectors)]
        kept = vectors.any(axis=1)
        if name == "user_id":
            kept &= self.data.is_customer[: len(ids)]
            if self.data.fresh:
                kept &= ~self.data.fresh.have_lost_history(ids)
        return pd.DataFrame(vectors[kept], pd.Index(self._frame({name: ids[kept]})[name]))

    def _rows(self, user: object, request: Request) -> Columns:
        if not self.model.personal:  # since the counters lack those without a user
            self._merge_added()
        return self.pipeline.run(Askers.of(self.data, [Asker.of(user)], request.at), request).told()

    def rows_for(self, user: object, request: Request) -> Columns:
        """Return the lists of a user, of several or of a stranger as columns, without pandas."""
        users = as_list(user) if is_many(user) else [user]
        return joined(self._rows(each, request) for each in users)

    def _mark_as_amended(self) -> None:
        """Note in the recipe that it no longer gives all of the data, which `retrain` must know."""
        self.recipe = self.recipe and self.recipe | {"is_amended": True}
