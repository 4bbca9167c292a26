"""From signals' scores at the candidates to features, and from a ranker's logits to reasons."""

from typing import Any

import numpy as np

from nextpick.kernels.jit import helper, kernel, span
from nextpick.kernels.network import mean_logits
from nextpick.kernels.rows import column, entries
from nextpick.kernels.select import score_of
from nextpick.kernels.sequences import faded
from nextpick.kernels.simd import LANES
from nextpick.kernels.sparse import Sparse
from nextpick.kernels.sparse_loops import have_positive, row_maxima
from nextpick.kernels.top_scores import leading_keys
from nextpick.support.arrays import Bools, Floats, Ints

LEADERS = 20  # a signal's scores are scaled so that this many of its best average 1
RECENT = 5.0  # events, after which one counts half

SHARE, RAW, LOG_SHARE, CENTRED, LOG, SIGN, PLAIN = range(7)

_DAY = 86_400
_ONE = np.float32(1)


@kernel
def signal_scales(scores: Floats) -> Floats:
    """Return the scale and the centre of each signal's scores, (signals, queries, 2).

    `scores` is (signals, queries, items). The scale is 1 / the mean of the LEADERS best positive
    scores, or 0 if there are none. The centre is the mean of the scores that are not NaN.
    """
    signals, queries, width = scores.shape
    found, keys = np.zeros((signals, queries, 2), np.float32), np.empty(width + 1, np.int64)
    for signal in range(signals):
        for query in range(queries):
            own, known, total, leading = scores[signal, query], 0, 0.0, 0.0
            for place in span(0, width):
                known += own[place] == own[place]
                total += _known(own[place])
            count = leading_keys(own, None, LEADERS, keys)
            for place in range(count):
                leading += score_of(keys[place])
            found[signal, query, 0] = count / leading if leading > 1e-30 else 0
            found[signal, query, 1] = total / max(known, 1)
    return found


@kernel
def shaped(scores: Floats, scales: Floats, sources: Ints, forms: Ints) -> Floats:
    """Return the features, (queries, features, items), of scores, (sources, queries, items).

    Feature f is the scores of `sources[f]` in the form `forms[f]`. NaN counts as 0.
    """
    features = np.empty((scores.shape[1], len(forms), scores.shape[2]), np.float32)
    for query in range(len(features)):
        for feature in range(len(forms)):
            source, form = sources[feature], forms[feature]
            given, out = scores[source, query], features[query, feature]
            scale, centre = scales[source, query, 0], scales[source, query, 1]
            if form in (SHARE, RAW):
                factor = np.float32(4 * scale if form == SHARE else 100)
                for at in span(0, len(out)):
                    x = _known(given[at]) * factor
                    size = _log(abs(x) + np.sqrt(x * x + _ONE))
                    out[at] = size if x > 0 else -size
            elif form in (LOG_SHARE, LOG):
                factor, floor = (scale, np.float32(1e-4)) if form == LOG_SHARE else (_ONE, _ONE)
                for at in span(0, len(out)):
                    out[at] = _log(_known(given[at]) * factor + floor)
            else:
                shift = centre if form == CENTRED else np.float32(0)
                for at in span(0, len(out)):
                    x = _known(given[at] - shift)
                    out[at] = np.sign(x) if form == SIGN else x
    return features


@kernel
def user_features(
    taste: Sparse, later: Floats, times: Floats | None, fans: Floats, now: float
) -> Floats:
    """Return four features of each history, (4, histories, 1).

    They are its number of likes, the liked items' mean log(1 + fans), the same with more weight on
    the recent ones, and the days since its last event.
    """
    found = np.zeros((4, len(taste.starts) - 1, 1), np.float32)
    recency = faded(Sparse(taste.starts, taste.columns, np.ones_like(later), 0), later, RECENT)
    for row in range(found.shape[1]):
        likes, total, weight, weighted = 0, 0.0, 1e-9, 0.0
        for entry in entries(taste, row):
            if taste.values[entry] > 0:
                popularity = _log(np.float32(1 + fans[column(taste, entry)]))
                likes, total = likes + 1, total + popularity
                weight, weighted = weight + recency[entry], weighted + recency[entry] * popularity
        found[0, row, 0] = likes
        found[1, row, 0] = total / max(likes, 1)
        found[2, row, 0] = weighted / weight
    if times is not None:
        for row, last in enumerate(row_maxima(taste.starts, times)):
            found[3, row, 0] = (now - last) / _DAY if last < now else 0
    return found


@kernel
def chances_of(logits: Floats, items: Ints) -> tuple[Floats, Floats]:
    """Return the softmax of each row of `logits`, and the log of its divisor, (rows, 1).

    A place whose item is -1 is left out, and gets 0.
    """
    chances, log_totals = np.zeros_like(logits), np.empty((len(logits), 1), np.float32)
    for row in range(len(logits)):
        highest, total = np.float32(-1e30), np.float32(1e-30)
        for place in range(logits.shape[1]):
            highest = max(highest, logits[row, place]) if items[row, place] >= 0 else highest
        for place in range(logits.shape[1]):
            if items[row, place] >= 0:
                chances[row, place] = np.exp(logits[row, place] - highest)
                total += chances[row, place]
        for place in span(0, logits.shape[1]):
            chances[row, place] /= total
        log_totals[row, 0] = highest + np.log(total)
    return chances, log_totals


@kernel
def have_support(taste: Sparse, scales: Floats, sources: Ints) -> Bools:
    """Return a mask of the queries that have a like, and a positive score from one of `sources`.

    With no sources, a like is enough.
    """
    supported = have_positive(taste)
    for query in range(len(supported) if len(sources) else 0):
        scale = 0.0
        for source in sources:
            scale += scales[source, query, 0]
        supported[query] &= scale > 0
    return supported


@kernel
def among(scores: Floats, candidates: Ints, items: Ints) -> tuple[Floats, bool]:
    """Look up `items` among the candidates, and return their scores, (sources, queries, items).

    The second result tells whether every item was a candidate or -1. If not, the scores are
    incomplete.
    """
    found = np.zeros((len(scores), *items.shape), np.float32)
    for query in range(len(items)):
        for at, item in enumerate(items[query]):
            place = 0
            while place < candidates.shape[1] and candidates[query, place] != item:
                place += 1
            if place < candidates.shape[1]:
                for source in range(len(scores)):
                    found[source, query, at] = scores[source, query, place]
            elif item >= 0:
                return found, False
    return found, True


@kernel
def unled_hits(taste: Sparse, leads: Sparse, places: Ints, items: Ints, least: float) -> Bools:
    """Return a mask, in the shape of `items`, of the hits to which a query's likes do not lead.

    `places` gives each hit's column of `leads`, and -1 for other items. The likes lead to a hit if
    their entries in its column sum to at least `least` times the root of their number.
    """
    marked = np.zeros(items.shape, np.bool_)
    for query in range(len(items)):
        sums, likes = np.zeros(leads.width, np.float32), 0
        for entry in entries(taste, query):
            if taste.values[entry] > 0 and column(taste, entry) < len(leads.starts) - 1:
                likes += 1
                for lead in entries(leads, column(taste, entry)):
                    sums[column(leads, lead)] += leads.values[lead]
        for at, item in enumerate(items[query]):
            if 0 <= item < len(places) and places[item] >= 0:
                marked[query, at] = sums[places[item]] < least * np.sqrt(likes)
    return marked


@kernel
def _with_blanks(features: Floats, kinds: Ints, ceilings: Floats, count: int) -> Floats:
    """Return the features with their items repeated `count` + 1 times along the last axis.

    Copy k lacks the features of kind k, and the last copy is whole. A feature that is left out
    becomes 0 or, where it has a ceiling, no more than that.
    """
    queries, height, items = features.shape
    copies = np.zeros((queries, height, -(-(count + 1) * items // LANES) * LANES), np.float32)
    for query in range(queries):
        for feature in range(height):
            for kind in range(count + 1):
                for item in range(items):
                    value = features[query, feature, item]
                    if kinds[feature] == kind:
                        value = 0 if np.isnan(ceilings[feature]) else min(value, ceilings[feature])
                    copies[query, feature, kind * items + item] = value
    return copies


@kernel
def strongest_sources(
    networks: tuple[Floats, Ints],
    layout: tuple[Ints, Ints],
    blanks: tuple[Ints, Floats],
    scores: Floats,
    scales: Floats,
    strengths: Floats,
    kinds: Ints,
    weights: Floats,
) -> Ints:
    """Return the source that should explain each item, (queries, items), or -1 for none.

    It is the strongest source of the kind without which the item's logit would fall most. A source
    that has already been named for the query goes before a somewhat stronger one, since each takes
    time to ask.
    """
    features = shaped(scores, scales, layout[0], layout[1])
    copies = _with_blanks(features, blanks[0], blanks[1], len(weights))
    logits = mean_logits(networks[0], networks[1], copies)
    sources, queries, items = scores.shape
    best = np.full((queries, items), -1)
    for query in range(queries):
        favour = strengths.copy()
        for item in range(items):
            whole, most, strongest = logits[query, len(weights) * items + item], -np.inf, 0.0
            for source in range(sources):
                kind, scale = kinds[source], scales[source, query, 0]
                share = favour[source] * scores[source, query, item] * scale
                if share > 0:
                    loss = weights[kind] * (whole - logits[query, kind * items + item])
                    if loss > most or (loss == most and share > strongest):
                        best[query, item], most, strongest = source, loss, share
            if best[query, item] >= 0:
                favour[best[query, item]] = 3 * strengths[best[query, item]]
    return best


@helper
def _known(x: Any) -> Any:
    return x if x == x else np.float32(0)


@helper
def _log(x: Any) -> Any:
    """Return the natural logarithm, to float32's precision.

    The C library's would keep the calling loop from using vector registers.
    """
    bits = np.float32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - 0x3F3504F3) >> 23)  # which leaves from 1/√2 to √2
    near_one = np.int32(bits - (exponent << 23)).view(np.float32)
    s = (near_one - _ONE) / (near_one + _ONE)
    series = _ONE + s * s * (np.float32(1 / 3) + s * s * (np.float32(0.2) + s * s / np.float32(7)))
    return np.float32(2) * s * series + np.float32(exponent) * np.float32(0.6931471805599453)
