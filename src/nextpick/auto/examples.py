"""Validation users' candidates, and learning to rank them without judging on what was learned."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nextpick.arrays import Bools, Floats, Ints
from nextpick.auto.candidates import Evidence
from nextpick.auto.features import features_at, layout_for
from nextpick.auto.network import RankingNetwork
from nextpick.auto.validation import K, Validation
from nextpick.kernels.pool import blocks_of, map_blocks, rows_per_block
from nextpick.kernels.select import top_k
from nextpick.models.base import Model
from nextpick.validation import metrics

FOLDS = 4


@dataclass(frozen=True)
class Examples:
    users: Ints
    wanted: Ints  # how many items each has to find, among the candidates or not
    features: Floats
    liked: Bools
    real: Bools

    @classmethod
    def of(cls, signals: Mapping[str, Model], validation: Validation) -> Self:
        layout = layout_for(signals, validation.split.repeat)

        def work(block: slice) -> Examples:
            queries, relevant = validation.queries.take(block), validation.relevant.take(block)
            evidence = Evidence.of(signals, queries.without_dislikes())
            items = evidence.candidates
            features, liked = features_at(evidence, items, layout), metrics.hits_of(items, relevant)
            return Examples(queries.users, relevant.lengths, features, liked, items >= 0)

        size = rows_per_block(len(validation.train.items) * len(signals) // 4)
        return cls.stack(map_blocks(work, blocks_of(len(validation), size)))

    @classmethod
    def stack(cls, parts: Sequence["Examples"]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def learn(self, hidden: Sequence[int], seed: int) -> tuple[list[RankingNetwork], Floats]:
        """A network for each fold of the users, and every case's NDCG under the one that has not
        seen its user. Together the networks are the ranker."""
        _, user = np.unique(self.users, return_inverse=True)
        fold = (np.random.default_rng(seed).permutation(user.max() + 1) % FOLDS)[user]
        gains, useful = np.zeros(len(fold)), self.liked.any(axis=1)

        def work(one: slice) -> RankingNetwork:
            taught = np.flatnonzero((fold != one.start) & useful)
            network = RankingNetwork.trained(
                self.features, self.liked, self.real, taught, hidden, seed + one.start
            )
            judged = np.flatnonzero(fold == one.start)
            for rows in (judged[block] for block in blocks_of(len(judged), 64)):
                best, _ = top_k(network(self.features[rows]), self.real[rows], K)
                hits = self.liked[rows[:, None], best] & (best >= 0)
                gains[rows] = metrics.ndcg(hits, self.wanted[rows], K)
            return network

        return map_blocks(work, blocks_of(FOLDS, 1), "Learning to rank"), gains
