"""A small ReLU network over each query's items, and its gradient. BLAS is slower at these sizes.

Values are features by items, and the number of items is a multiple of LANES. The parameters lie in
one vector: for each layer its weights (inputs by outputs), and then its biases.
"""

import numpy as np

from nextpick.kernels.jit import kernel, span
from nextpick.kernels.simd import LANES, load, size_of, store
from nextpick.support.arrays import Bools, Floats, Ints

_SIZE = size_of(LANES)


@kernel
def mean_logits(networks: Floats, sizes: Ints, features: Floats) -> Floats:
    """Return the mean logits, (queries, items), of several networks with these layer sizes.

    `networks` has a row of parameters for each, and `features` is (queries, features, items).
    """
    logits = np.zeros((len(features), features.shape[2]), np.float32)
    values = np.empty((sum(sizes[1:]), features.shape[2]), np.float32)
    for query in range(len(features)):
        for parameters in networks:
            _forward(parameters, sizes, features[query], values)
            for item in range(logits.shape[1]):
                logits[query, item] += values[-1, item] / len(networks)
    return logits


@kernel
def gradient_of(
    parameters: Floats, sizes: Ints, features: Floats, liked: Bools, real: Floats, queries: Ints
) -> Floats:
    """Return the gradient of the liked items' softmax cross-entropy, averaged over `queries`.

    It has the shape of `parameters`. `liked` and `real` are (all queries, items), and `real` says
    how many items each stands for, or 0 for padding. The hidden sizes must be multiples of LANES.
    """
    gradient, width = np.zeros_like(parameters), features.shape[2]
    values = np.empty((sum(sizes[1:]), width), np.float32)
    errors = np.empty_like(values)
    turned = np.empty(values.size, np.float32)
    for query in queries:
        _forward(parameters, sizes, features[query], values)
        errors[:] = 0
        _softmax_errors(values[-1], liked[query], real[query], len(queries), errors[-1])
        end, stop = len(parameters), len(values)
        for layer in range(len(sizes) - 2, -1, -1):
            inputs, outputs = sizes[layer], sizes[layer + 1]
            start, first = stop - outputs, end - (inputs + 1) * outputs
            given = values[start - inputs : start] if layer else features[query]
            _add_gradient(given, errors[start:stop], turned, gradient[first:end])
            if layer:
                earlier = errors[start - inputs : start]
                _add_product(parameters[first:], outputs, 1, errors[start:stop], earlier)
                for row in range(inputs):
                    for item in span(0, width):
                        earlier[row, item] = earlier[row, item] if given[row, item] > 0 else 0
            end, stop = first, start
    return gradient


@kernel
def _forward(parameters: Floats, sizes: Ints, features: Floats, values: Floats) -> None:
    given, first, start = features, 0, 0
    for layer in range(len(sizes) - 1):
        inputs, outputs = sizes[layer], sizes[layer + 1]
        sums = values[start : start + outputs]
        for row in range(outputs):
            sums[row] = parameters[first + inputs * outputs + row]
        _add_product(parameters[first:], 1, outputs, given, sums)
        if layer < len(sizes) - 2:
            cells = sums.reshape(-1)
            for at in span(0, len(cells)):
                cells[at] = cells[at] if cells[at] > 0 else 0
        given, first, start = sums, first + (inputs + 1) * outputs, start + outputs


@kernel
def _softmax_errors(logits: Floats, liked: Bools, real: Floats, batch: int, errors: Floats) -> None:
    """Fill `errors` with the gradient of one query's loss by its logits.

    A user with many likes counts for more than one with few, but not in proportion.
    """
    highest, total, found = -np.inf, 0.0, 0
    for item in range(len(logits)):
        highest = max(highest, logits[item]) if real[item] else highest
    for item in range(len(logits)):
        errors[item] = real[item] * np.exp(np.float32(min(max(logits[item] - highest, -30), 0)))
        total, found = total + errors[item], found + liked[item]
    for item in range(len(logits)):
        errors[item] = (errors[item] / total * found - liked[item]) / (np.sqrt(found) * batch)


@kernel
def _add_gradient(given: Floats, errors: Floats, turned: Floats, gradient: Floats) -> None:
    (inputs, width), outputs = given.shape, len(errors)
    for row in range(outputs):
        total = np.float32(0)
        for item in span(0, width):
            total += errors[row, item]
        gradient[inputs * outputs + row] += total
    if outputs == 1:
        for row in range(inputs):
            total = np.float32(0)
            for item in span(0, width):
                total += given[row, item] * errors[0, item]
            gradient[row] += total
        return
    by_item = turned[: width * outputs].reshape(width, outputs)
    for item in span(0, width):
        for row in span(0, outputs):
            by_item[item, row] = errors[row, item]
    weights = gradient[: inputs * outputs].reshape(inputs, outputs)
    _add_product(given.reshape(-1), width, 1, by_item, weights)


@kernel
def _add_product(left: Floats, row_step: int, inner_step: int, right: Floats, out: Floats) -> None:
    """Add left @ right to `out`. left[row, inner] lies at row * row_step + inner * inner_step."""
    blocks, down, across = right.shape[1] // LANES, np.uint64(row_step), np.uint64(inner_step)
    for block in range(blocks):
        for row in range(0, len(out) - 3, 4):
            at, place = np.uint64(row * row_step), row * blocks + block
            a, b = load(out, place, _SIZE), load(out, place + blocks, _SIZE)
            c, d = load(out, place + 2 * blocks, _SIZE), load(out, place + 3 * blocks, _SIZE)
            for inner in range(len(right)):
                x = load(right, inner * blocks + block, _SIZE)
                a += x * left[at]
                b += x * left[at + down]
                c += x * left[at + down + down]
                d += x * left[at + down + down + down]
                at += across
            for offset, sums in enumerate((a, b, c, d)):
                store(out, place + offset * blocks, sums)
        for row in range(len(out) // 4 * 4, len(out)):
            a = load(out, row * blocks + block, _SIZE)
            for inner in range(len(right)):
                x = load(right, inner * blocks + block, _SIZE)
                a += x * left[row * row_step + inner * inner_step]
            store(out, row * blocks + block, a)
