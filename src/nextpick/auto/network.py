"""The small network that turns a candidate's features into its score, and its training.

It minimises the softmax cross-entropy of each user's liked candidates. Without hidden layers it
is a linear blend.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import numpy as np

from nextpick.arrays import Bools, Floats, Ints
from nextpick.models.layers import Layer
from nextpick.records import Record

HIDDEN = (64, 32)
BATCH = 32  # users
EPOCHS, LEAST_STEPS, MOST_STEPS = 8, 300, 2500
RATE, DECAY = 8e-3, 0.3


class RankingNetwork(Record, stored_as="ranking-network"):
    layers: list[Layer]

    @classmethod
    def trained(
        cls,
        features: Floats,
        liked: Bools,
        real: Bools,
        cases: Ints,
        hidden: Sequence[int],
        seed: int,
    ) -> Self:
        """On the given cases. `real` marks the candidates that are not padding."""
        rng = np.random.default_rng(seed)
        some = cases[:: len(cases) // 1000 + 1]
        sample = features[some][real[some]]
        centre, spread = sample.mean(axis=0), sample.std(axis=0) + np.float32(1e-3)
        sizes = [features.shape[2], *hidden, 1]
        network = cls(layers=[_random_layer(rng, *shape) for shape in pairwise(sizes)])
        most, rate = (MOST_STEPS, RATE) if hidden else (2 * LEAST_STEPS, 4 * RATE)
        steps = int(np.clip(EPOCHS * len(cases) / BATCH, LEAST_STEPS, most))
        adam = _Adam([each for layer in network.layers for each in (layer.weights, layer.biases)])
        for step in range(steps):
            batch = rng.choice(cases, BATCH)
            standard = (features[batch] - centre) / spread
            gradients = network.gradients(standard, liked[batch], real[batch])
            adam.step(gradients, rate * min((step + 1) / 20, 1 - step / steps))
        first = network.layers[0]  # which takes over the standardising
        first.weights /= spread[:, None]
        first.biases -= centre @ first.weights
        return network

    def __call__(self, features: Floats) -> Floats:
        return self._activations(features)[-1].reshape(features.shape[:-1])

    def gradients(self, features: Floats, liked: Bools, real: Bools) -> list[Floats]:
        *inputs, scores = self._activations(features)
        scores = np.where(real, scores.reshape(real.shape), -np.inf)
        chances = np.exp(scores - scores.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        # A user with many likes counts for more than one with few, but not in proportion.
        found = liked.sum(axis=1, keepdims=True, dtype=np.float32)
        error = ((chances * found - liked) / np.sqrt(found) / len(found)).reshape(-1, 1)
        gradients: list[Floats] = []
        for layer, given in zip(self.layers[::-1], inputs[::-1], strict=True):
            gradients[:0] = [given.T @ error, np.ones(len(error), np.float32) @ error]
            if layer is not self.layers[0]:
                error = error * layer.weights.T if error.shape[1] == 1 else error @ layer.weights.T
                error *= given > 0
        return gradients

    def _activations(self, features: Floats) -> list[Floats]:
        values = [features.reshape(-1, features.shape[-1])]
        for layer in self.layers:
            sums = values[-1] @ layer.weights
            sums += layer.biases
            values.append(sums if layer is self.layers[-1] else np.maximum(sums, 0, out=sums))
        return values


def _random_layer(rng: np.random.Generator, inputs: int, outputs: int) -> Layer:
    weights = rng.normal(0, (1 if outputs > 1 else 0.1) / np.sqrt(inputs), (inputs, outputs))
    return Layer(weights=weights.astype(np.float32), biases=np.zeros(outputs, np.float32))


class _Adam:
    def __init__(self, parameters: list[Floats]) -> None:
        self.parameters, self.steps = parameters, 0
        self.means, self.squares = ([np.zeros_like(each) for each in parameters] for _ in range(2))

    def step(self, gradients: list[Floats], rate: float) -> None:
        self.steps += 1
        each = zip(self.parameters, gradients, self.means, self.squares, strict=True)
        for value, gradient, mean, square in each:
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            size = np.sqrt(square / (1 - 0.99**self.steps)) + 1e-7
            value -= rate * (mean / (1 - 0.9**self.steps) / size + DECAY * value)
