"""The small network that turns a candidate's features into its score, and its training.

It minimises the softmax cross-entropy of each user's liked candidates. Without hidden layers it
is a linear blend.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import numpy as np

from nextpick.kernels.network import gradient_of, mean_logits
from nextpick.models.layers import Layer
from nextpick.records import Record
from nextpick.support.arrays import Bools, Floats, Ints
from nextpick.support.errors import NextpickError

HIDDEN = (32, 16)
BATCH = 32  # users
RATE, DECAY = 8e-3, 0.1
GOING_ON = 0.25  # of the rate, for a network that is trained already


class RankingNetwork(Record, stored_as="ranking-network"):
    layers: list[Layer]

    @classmethod
    def trained(
        cls,
        features: Floats,
        liked: Bools,
        real: Floats,
        cases: Ints,
        hidden: Sequence[int],
        steps: int,
        seed: int,
        start: Self | None = None,
    ) -> Self:
        """Return a network that is trained by `steps` steps of AdamW on the given cases.

        `features` is (cases, features, candidates), and standardised. `liked` and `real` are
        (cases, candidates), and `real` says how many candidates each stands for. It goes on
        from `start`, if that is given.
        """
        rng, sizes = np.random.default_rng(seed), np.array([features.shape[1], *hidden, 1])
        rate = RATE * (GOING_ON if start else 1 if hidden else 4)
        start = start or cls(
            layers=[_random_layer(rng, *each) for each in pairwise(sizes.tolist())]
        )
        parameters = start.parameters
        mean, square = np.zeros((2, len(parameters)), np.float32)
        for step, batch in enumerate(rng.choice(cases, (steps, BATCH)), 1):  # of AdamW
            gradient = gradient_of(parameters, sizes, features, liked, real, batch)
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            size = np.sqrt(square / (1 - 0.99**step)) + 1e-7
            now = rate * min(step / 20, 1 - (step - 1) / steps)
            parameters -= now * (mean / (1 - 0.9**step) / size + DECAY * parameters)
        layers, rest = [], parameters
        for inputs, outputs in pairwise(sizes.tolist()):
            weights, biases, rest = np.split(rest, [inputs * outputs, (inputs + 1) * outputs])
            layers.append(Layer(weights=weights.reshape(inputs, outputs), biases=biases))
        return cls(layers=layers)

    @property
    def parameters(self) -> Floats:
        """Each layer's weights and then its biases, in one new vector, as the kernels take them."""
        parts = [each.ravel() for layer in self.layers for each in (layer.weights, layer.biases)]
        return np.concatenate(parts, dtype=np.float32)

    def with_first(self, weights: Floats, biases: Floats) -> Self:
        """Return a copy with this first layer."""
        first = Layer(weights=weights.astype(np.float32), biases=biases.astype(np.float32))
        return self.copy_with(layers=[first, *self.layers[1:]])

    def for_raw_features(self, centre: Floats, spread: Floats) -> Self:
        """Return a copy whose first layer also standardises the features."""
        weights = self.layers[0].weights / spread[:, None]
        return self.with_first(weights, self.layers[0].biases - centre @ weights)

    def for_standard_features(self, centre: Floats, spread: Floats) -> Self:
        """Return a copy that takes the features standardised. It ignores those that it lacks."""
        first = self.layers[0]
        weights = np.pad(first.weights, [(0, len(centre) - len(first.weights)), (0, 0)])
        return self.with_first(weights * spread[:, None], first.biases + centre @ weights)


class Ensemble:
    """The mean of networks of one shape."""

    def __init__(self, networks: Sequence[RankingNetwork], inputs: int) -> None:
        parameters = np.stack([each.parameters for each in networks])
        sizes = np.array([inputs, *(len(layer.biases) for layer in networks[0].layers)])
        # The kernel trusts these, and they may come from a file.
        needed = sum((before + 1) * after for before, after in pairwise(sizes.tolist()))
        if parameters.shape[1] != needed or sizes[-1] != 1:
            raise NextpickError("The model file is damaged: its ranker does not fit its features.")
        self.arrays = parameters, sizes

    def __call__(self, features: Floats) -> Floats:
        """Return the mean logits, (queries, items), of features, (queries, features, items)."""
        return mean_logits(*self.arrays, features)


def _random_layer(rng: np.random.Generator, inputs: int, outputs: int) -> Layer:
    weights = rng.normal(0, (1 if outputs > 1 else 0.1) / np.sqrt(inputs), (inputs, outputs))
    return Layer(weights=weights.astype(np.float32), biases=np.zeros(outputs, np.float32))
