"""Validation users' candidates, and learning to rank them without judging on what was learned."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nextpick.auto.candidates import Evidence, SignalSet
from nextpick.auto.network import BATCH, Ensemble, RankingNetwork
from nextpick.auto.validation import K, Validation
from nextpick.kernels.pool import BLOCK_ROWS, blocks_of, map_blocks
from nextpick.kernels.select import top_k
from nextpick.support.arrays import Array, Bools, Floats, Ints
from nextpick.validation import metrics

FOLDS = 4
LINEAR_STEPS = 250
BLOCKS_A_TURN = 16
LEADING, THINNED = 16, 32  # candidates
CASES_AN_EPOCH, MOST_EPOCHS, LEAST_STEPS = 1100, 10, 400  # few cases are soon learned by heart


@dataclass(frozen=True)
class Examples:
    """The cases that a ranker learns from, each with at least one liked candidate.

    A case is one query in one round of validation.
    """

    users: Ints
    wanted: Ints  # how many items each has to find, among the candidates or not
    features: Floats  # cases, features, candidates
    liked: Bools
    real: Array  # False for padding, or else how many candidates each stands for

    @classmethod
    def of(
        cls,
        signals: SignalSet,
        validation: Validation,
        enough: int,
    ) -> tuple[list["Examples"], Bools, dict[str, Floats]]:
        """Retrieve for the validation's first cases, until `enough` have a liked candidate.

        Only those can teach a ranker. Return their examples, in parts; a mask of them among the
        cases that were looked at; and each retriever's NDCG on all of those cases.
        """
        everyone = validation.queries.without_dislikes()

        def work(block: slice) -> tuple[Examples, Bools, list[Floats]]:
            queries, relevant = everyone.take(block), validation.relevant.take(block)
            evidence = Evidence(signals, queries)
            items, shaped = evidence.candidates, evidence.features_of(evidence.scores)
            liked, people = metrics.hits_of(items, relevant), validation.people[block]
            lists = evidence.proposals.items[:, :, :K].swapaxes(0, 1)
            hits = (metrics.hits_of(each, relevant) for each in lists)
            ndcgs = [metrics.ndcg(each, relevant.lengths, K) for each in hits]
            teaching = liked.sum(axis=1) > 0
            examples = Examples(people, relevant.lengths, shaped, liked, items >= 0)
            return examples.take(teaching), teaching, ndcgs

        blocks, done = blocks_of(len(validation), BLOCK_ROWS // 2), []
        for turn in blocks_of(len(blocks), BLOCKS_A_TURN):
            done += map_blocks(work, blocks[turn])
            if sum(len(examples.users) for examples, *_ in done) >= enough:
                break
        parts, teaching, ndcgs = zip(*done, strict=True)
        by_retriever = dict(zip(signals.retrievers, np.concatenate(ndcgs, axis=1), strict=True))
        return list(parts), np.concatenate(teaching), by_retriever

    @classmethod
    def stack(cls, parts: Sequence["Examples"]) -> Self:
        """Return the cases of all parts as one set."""
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, rows: Ints | Bools) -> Self:
        """Return a copy of these cases."""
        return type(self)(*(each[rows] for each in vars(self).values()))

    def with_features(self, kept: Ints) -> Self:
        """Return the cases with only the features at these places."""
        return replace(self, features=self.features.take(kept, axis=1))

    def thinned(self, seed: int) -> Self:
        """Return the cases with their leading candidates, the liked, and a sample of the others.

        Most are hopeless, so this teaches nearly as much in a fraction of the time.
        """
        lots = np.random.default_rng(seed).random(self.liked.shape) + ~self.real
        lots[self.liked], lots[:, :LEADING] = -1, -2
        kept = np.argsort(lots, axis=1, kind="stable")[:, :THINNED]
        liked, real = (np.take_along_axis(each, kept, 1) for each in (self.liked, self.real))
        others, drawn = (
            (r & ~lk)[:, LEADING:].sum(axis=1) for r, lk in ((self.real, self.liked), (real, liked))
        )
        weights = real * np.where(
            np.arange(THINNED) < LEADING, 1, (others.clip(1) / drawn.clip(1))[:, None]
        )
        features = np.empty((*self.features.shape[:2], THINNED), np.float32)

        def work(block: slice) -> None:
            features[block] = np.take_along_axis(self.features[block], kept[block, None], 2)

        map_blocks(work, blocks_of(len(kept), 256))
        return replace(self, features=features, liked=liked, real=weights)

    def sample(self) -> Floats:
        """Return the features of some cases' real candidates, (candidates, features)."""
        some = slice(None, None, len(self.users) // 300 + 1)
        return self.features[some].transpose(0, 2, 1)[self.real[some]]

    def limits(self) -> Floats:
        """Return the least and the most of each feature, (2, features)."""
        return np.stack(
            [self.features.min(axis=0).min(axis=1), self.features.max(axis=0).max(axis=1)]
        )

    def standardise(self) -> tuple[Floats, Floats]:
        """Standardise the features in place, and return the centre and the spread that they had."""
        sample = self.sample()
        centre, spread = sample.mean(axis=0), sample.std(axis=0) + np.float32(1e-3)

        def work(block: slice) -> None:
            self.features[block] -= centre[:, None]
            self.features[block] /= spread[:, None]

        map_blocks(work, blocks_of(len(self.users), 64))
        return centre, spread

    def folds(self, seed: int) -> Ints:
        """Return each case's fold. A user's cases are all in one."""
        _, user = np.unique(self.users, return_inverse=True)
        return (np.random.default_rng(seed).permutation(user.max() + 1) % FOLDS)[user]

    def trained(
        self,
        cases: Bools,
        hidden: Sequence[int],
        seed: int,
        effort: float = 1,
        start: RankingNetwork | None = None,
    ) -> RankingNetwork:
        """Return a network that is trained on the marked cases, for steps that follow their number.

        `effort` scales the steps of a network with hidden layers.
        """
        taught = np.flatnonzero(cases)
        epochs = min(len(taught) / CASES_AN_EPOCH, MOST_EPOCHS)
        steps = (
            max(int(effort * epochs * len(taught) / BATCH), LEAST_STEPS) if hidden else LINEAR_STEPS
        )
        return RankingNetwork.trained(
            self.features,
            self.liked,
            self.real.astype(np.float32),
            taught,
            hidden,
            steps,
            seed,
            start,
        )

    def learn(
        self,
        hidden: Sequence[int],
        seed: int,
        label: str = "Learning to rank",
        taught: Self | None = None,
        starts: Sequence[RankingNetwork] = (),
    ) -> tuple[list[RankingNetwork], Floats]:
        """Return a network for each fold of the users, and each case's NDCG.

        A case is judged by the network that has not seen its user. Together the networks are the
        ranker. They go on from any `starts`, and learn from `taught` where that has the same cases
        thinned.
        """
        fold, ndcgs = self.folds(seed), np.zeros(len(self.users))

        def work(one: slice) -> RankingNetwork:
            start = starts[one.start] if starts else None
            network = (taught or self).trained(
                fold != one.start, hidden, seed + one.start, 1, start
            )
            judged = np.flatnonzero(fold == one.start)
            score = Ensemble([network], self.features.shape[1])
            for rows in (judged[block] for block in blocks_of(len(judged), 64)):
                best, _ = top_k(score(self.features[rows]), self.real[rows], K)
                hits = self.liked[rows[:, None], best] & (best >= 0)
                ndcgs[rows] = metrics.ndcg(hits, self.wanted[rows], K)
            return network

        return map_blocks(work, blocks_of(FOLDS, 1), label), ndcgs
