"""A factorisation machine and an MLP on one embedding table (Guo et al. 2017).

    chance = sigmoid(bias + first-order terms + sum over pairs of fields of v . v' + MLP(all v))

For labelled rows, such as impressions and clicks, and for lists that depend on attributes and
context. Training needs the `deep` extra; answering does not.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.events import Events
from nextpick.data.fields import Field
from nextpick.data.histories import taste_of
from nextpick.data.queries import Queries
from nextpick.kernels.growing import grown
from nextpick.kernels.pool import blocks_of, map_blocks
from nextpick.kernels.sparse import Sparse
from nextpick.models.base import Model
from nextpick.models.deepfm.examples import TrainingRows, history_weight
from nextpick.models.deepfm.inputs import LEAST_ROWS, Bags, Encoder, Slots, single
from nextpick.models.deepfm.leaks import gives_away
from nextpick.models.deepfm.network import Network, Side, sigmoid
from nextpick.models.deepfm.settings import DeepFMSettings
from nextpick.models.neighbours.item_knn import ItemKNN
from nextpick.models.reasons import because_of_history
from nextpick.models.scorers import DenseScorer, Scorer
from nextpick.models.settings import learned
from nextpick.models.wording import Reason
from nextpick.support.arrays import Bools, Floats, Ints, look_up
from nextpick.support.errors import listing, missing_extra, note

if TYPE_CHECKING:
    from nextpick.models.deepfm.training import Trainer

ROWS_AT_ONCE = 4096


class DeepFM(DeepFMSettings, stored_as="deepfm"):
    predicts_clicks = True
    needs = ("events",)
    signed = False

    network: Network = learned(shares="slots")
    user_fields: list[Encoder] = learned()
    item_fields: list[Encoder] = learned()
    context: list[Encoder] = learned()
    # Each id's own slot or -1. Labelled rows use the user's id, and plain events the history.
    user_slots: Ints = learned("users", below="slots", blanks=True)
    item_slots: Ints = learned("items", below="slots", blanks=True)
    history_slots: Ints = learned("items", below="slots", blanks=True)
    unseen: dict[str, int] = learned()  # the slots for a user and an item with none of their own
    losses: list[list[float]] = learned()  # for each epoch, in training and on validation

    def lacks(self, data: Dataset) -> str | None:
        if not data.interpretation.labelled:
            return ItemKNN().lacks(data)
        if len(np.unique(taste_of(data.events, data.interpretation) > 0)) < 2:
            return "rows of both labels, and these are all of one. Add the rows of the other."
        return None

    def fit(self, data: Dataset) -> None:
        self.network, self.losses = self.trainer(data).run()

    def trainer(self, data: Dataset) -> "Trainer":
        """Assign the fields their slots, and return a trainer for this data. It needs PyTorch."""
        try:
            from nextpick.models.deepfm.training import Trainer
        except ImportError:
            raise missing_extra("Training deepfm", "deep") from None
        return Trainer(self._examples(data), self)

    def score(self, queries: Queries) -> Floats:
        asking = self.network.side(self._query_fields(queries), is_item=False)
        scores = self.network.crossed(asking, self._item_side)
        scores[~self._has_opinion(queries)] = np.nan
        return scores

    def scorer(self, queries: Queries) -> Scorer:
        return DenseScorer(self, queries, sigmoid)

    def items_changed(self, items: Ints, reworded: Ints) -> None:
        side = vars(self).get("_item_side")
        self.widen()
        if side:
            self._item_side = Side(*(grown(each, self.width, 0) for each in side))
            for whole, changed in zip(self._item_side, self._side_of_items(items), strict=True):
                whole[items] = changed

    def chances(self, rows: Events) -> Floats:
        """Return the chance of the label 1 for each row. A user or item of -1 is unknown."""
        network = self.network
        items = self._side_of_items(np.append(np.arange(len(self.item_slots)), -1))

        def work(block: slice) -> Floats:
            part = rows.take(np.arange(block.start, block.stop))
            bags = self._user_bags(part.user), self._context_bags(part.context or {}, len(part))
            query = network.side(np.hstack([network.embed(each) for each in bags]), is_item=False)
            return network.paired(query, Side(*(each[part.item] for each in items)))

        logits = map_blocks(work, blocks_of(len(rows), ROWS_AT_ONCE), "Predicting")
        return sigmoid(np.concatenate(logits))

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        """Name, for each item, the field of the query that raises it most above other items."""
        network, fields = self.network, self._query_fields(query)
        others = np.linspace(0, len(self.item_slots) - 1, 50).astype(int)
        side = Side(*(each[np.append(items, others)] for each in self._item_side))
        # The whole query, and then the query without each of its fields.
        masks = 1 - np.eye(fields.shape[1] + 1, fields.shape[1], -1, np.float32)
        logits = network.crossed(network.side(fields * masks[:, :, None], is_item=False), side)
        logits = logits[:, : len(items)] - logits[:, len(items) :].mean(axis=1, keepdims=True)
        causes = [self._cause(query, encoder) for encoder in (*self.user_fields, *self.context)]
        if self.data.interpretation.labelled:
            causes.insert(0, Reason("earlier responses") if query.users[0] >= 0 else None)
        lifts = logits[0] - logits[1:]
        lifts[: len(causes)][[not cause for cause in causes]] = -np.inf
        liked = self.history_slots[query.taste.columns] * (query.taste.values > 0)
        shares = (network.table[liked, :-1] * (liked > 0)[:, None]) @ side.total[: len(items)].T
        by_history = because_of_history(self.data, query, items, shares)

        def reason(gain: Floats, why: Reason) -> Reason:
            history = Reason("whole history") if why.kind == "no cause" or not len(shares) else why
            return (gain.max() > 0 and [*causes, history][gain.argmax()]) or Reason("does well")

        return list(map(reason, lifts.T, by_history))

    def context_fields(self) -> Mapping[str, Field]:
        return {encoder.field: encoder.typed for encoder in self.context}

    def simpler_versions(self) -> Mapping[str, Model]:
        fewer = (terms for terms in ("fm", "linear") if terms != self.terms)
        return {f"{terms} only": self.copy_with(terms=terms) for terms in fewer}

    def learning_curve(self) -> list[list[float]]:
        return self.losses

    def report(self) -> list[str]:
        last = [epoch[-1] for epoch in self.losses]
        where = "validation" if len(self.losses[0]) > 1 else "training"
        kept = f"Kept epoch {np.argmin(last) + 1} of {len(last)}"
        lines = [f"{kept}, with a {where} loss of {min(last):.4f}."]
        return [f"Context: {listing(self.context_fields())}", *lines] if self.context else lines

    def _examples(self, data: Dataset) -> TrainingRows:
        log, slots, nobody = data.events, Slots(), np.empty(0, int)
        liked, labels = taste_of(log, data.interpretation) > 0, None
        if data.interpretation.labelled:
            labels, context = liked.astype(np.float32), self._honest_context(data, liked)
        else:
            still_liked = data.histories.likes.has(log.user.clip(0), log.item)
            log = log.take(liked & (log.user >= 0) & still_liked)
            log = log.take(np.lexsort((log.item, log.user)))  # so that the rows' order is no matter
            context = log.context or {}
        by_id, by_history = (nobody, log.item) if labels is None else (log.user, nobody)
        least = 1 if labels is None else LEAST_ROWS
        self.item_slots, unseen_item = slots.for_ids(log.item, len(data.items), least)
        self.user_slots, unseen_user = slots.for_ids(by_id, len(data.users))
        self.history_slots, _ = slots.for_ids(by_history, len(data.items), 1)
        self.unseen = {"user": unseen_user, "item": unseen_item}
        self.user_fields = slots.for_fields(data.users.fields)
        self.item_fields = slots.for_fields(data.items.fields)
        self.context = slots.for_fields(context)
        return TrainingRows(
            users=self._user_bags(np.append(np.arange(len(data.users)), -1)),
            items=self._item_bags(np.arange(len(data.items))),
            context=self._context_bags(context, len(log)),
            user=log.user,
            item=log.item,
            labels=labels,
            slots=slots.used,
            unseen_item=unseen_item,
            likes=data.histories.likes,
            history_slots=self.history_slots,
        )

    def _honest_context(self, data: Dataset, labels: Bools) -> dict[str, Field]:
        context = dict(data.events.context or {})
        for name in [name for name, field in context.items() if gives_away(field, labels)]:
            if "context" in data.roles:
                note(f"The column {name} gives the label away. Is it known before the label is?")
            else:
                del context[name]
                note(
                    f"The column {name} gives the label away, so it is left out. To use it, "
                    f"name it with --column context={name}."
                )
        return context

    def _user_bags(self, users: Ints, queries: Queries | None = None) -> Bags:
        bags = []
        if self.data.interpretation.labelled:
            bags.append(self._id_bag(self.user_slots, users, "user"))
        for encoder in self.user_fields:
            field: Field | None
            if queries is None:
                field = self.data.users.fields[encoder.field].take(users)
            else:
                field = queries.user_field(self.data, encoder.field)
            bags.append(encoder.bag(field, len(users)))
        return Bags.of(bags, len(users))

    def _item_bags(self, items: Ints) -> Bags:
        fields = self.data.items.fields
        described = [
            each.bag(fields[each.field].take(items), len(items)) for each in self.item_fields
        ]
        return Bags.of([self._id_bag(self.item_slots, items, "item"), *described], len(items))

    def _context_bags(self, context: Mapping[str, Field], rows: int) -> Bags:
        return Bags.of([each.bag(context.get(each.field), rows) for each in self.context], rows)

    def _id_bag(self, slots: Ints, positions: Ints, whose: str) -> tuple[Ints, Floats]:
        own = look_up(slots, positions, -1)
        return single(np.where(own < 0, self.unseen[whose], own))

    def _query_fields(self, queries: Queries) -> Floats:
        network = self.network
        context = network.embed(self._context_bags(queries.context, 1)).repeat(len(queries), axis=0)
        fields = [network.embed(self._user_bags(queries.users, queries)), context]
        if not self.data.interpretation.labelled:
            history = self._history(queries)
            pooled = history.scaled(history_weight(history.lengths)).dense_product(network.table)
            fields.append(pooled[:, None])
        return np.hstack(fields)

    def _history(self, queries: Queries) -> Sparse:
        likes = queries.histories.likes
        slots = self.history_slots[likes.columns].astype(np.int32)
        return likes._replace(columns=slots, width=len(self.network.table)).where(slots >= 0)

    def _has_opinion(self, queries: Queries) -> Bools:
        if self.data.interpretation.labelled:  # it knows users by id, so a basket tells it nothing
            return (queries.users >= 0) | (queries.taste.lengths == 0)
        told = bool(queries.context) or (queries.has_facts and bool(self.user_fields))
        described = (queries.users >= 0) & bool(self.user_fields)
        return (self._history(queries).lengths > 0) | told | described

    def _cause(self, query: Queries, encoder: Encoder) -> Reason | None:
        if encoder in self.context:
            field = query.context.get(encoder.field)
        else:
            field = query.user_field(self.data, encoder.field)
        if not (values := field.shown(0) if field and encoder.knows(field) else []):
            return None
        if encoder in self.user_fields and encoder.field not in query.profile:
            return Reason("suits people like you")  # what is on file is not for the user to read
        return Reason("suits", field=encoder.field, value=", ".join(values[:3]))

    def _side_of_items(self, items: Ints) -> Side:
        network = self.network
        parts = [
            network.side(network.embed(self._item_bags(items[b])), is_item=True)
            for b in blocks_of(len(items), 16 * ROWS_AT_ONCE)
        ]
        return Side(*map(np.concatenate, zip(*parts, strict=True)))

    @cached_property
    def _item_side(self) -> Side:
        return self._side_of_items(np.arange(len(self.item_slots)))
