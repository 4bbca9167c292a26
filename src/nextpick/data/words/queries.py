"""From what people type to the index's terms: with typos, split and joined words, and prefixes."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nextpick.data.words.index import GROUPS, Terms, TextIndex, keys_of
from nextpick.data.words.language import tokens
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Floats, Ints, reciprocal

MOST_WORDS, REMEMBERED_WORDS = 64, 50_000  # of a text, and of all
# The weights of what a word may mean, beside its own stem's 1.
CORRECTED, COMPLETED, RELATED, SPLIT, JOINED = 0.9, 0.7, 0.5, 0.6, 1.2


class Meaning(NamedTuple):
    """What a typed word may mean."""

    weights: dict[int, float]  # by stem
    read_as: list[int]  # the stems that it most likely stands for, or -1


def words_in(text: str) -> list[str]:
    """Return the words of a search."""
    return tokens(text[: 20 * MOST_WORDS])[:MOST_WORDS]


def meanings_of(index: TextIndex, texts: Sequence[str]) -> list[list[tuple[str, Meaning]]]:
    """Return each text's words with their meanings. A last word may still be being typed."""
    known, keyed = index.meanings, []
    for text in texts:
        keys = [(word, False) for word in words_in(text)]
        keyed.append([*keys[:-1], (keys[-1][0], text[-1].isalnum())] if keys else keys)
    if len(known) > REMEMBERED_WORDS:
        known = index.meanings = {}
    new = list({key for keys in keyed for key in keys if key not in known})
    stems = index.vocabulary.stems_of([word for word, _ in new]) if new else []
    known.update((key, _meaning(index, *key, stem)) for key, stem in zip(new, stems, strict=True))
    return [[(key[0], known[key]) for key in keys] for keys in keyed]


def terms_of(index: TextIndex, texts: Sequence[str], groups: Collection[int]) -> Terms:
    """Return the weighted terms of some texts, in these groups of fields."""
    stop_words, stem_of = index.vocabulary.stop_words, index.vocabulary.stem_of
    stems, weights, pairs, lengths = list[int](), list[float](), list[int](), list[int]()
    wholes: list[list[int]] = []
    for words in meanings_of(index, texts):
        own, read = dict[int, float](), list[int]()
        for _, meaning in words:
            read += meaning.read_as
            own |= (
                {s: w for s, w in meaning.weights.items() if w > own.get(s, 0)}
                if own
                else meaning.weights
            )
        subjects = [meaning.weights for word, meaning in words if word not in stop_words]
        is_found = not subjects or any(subjects)  # or stop words alone would find something
        for (one, _), (other, _) in pairwise(words):
            if one + other in stem_of and not one[-1].isdigit():
                own[stem_of[one + other]], is_found = JOINED, True
        following = {one << 32 | other for one, other in pairwise(read) if one >= 0 <= other}
        own, following = (own, following) if is_found else ({}, set())
        wholes.append(read if is_found and min(read, default=0) >= 0 else [])
        stems += own
        weights += own.values()
        pairs += sorted(following)
        lengths += len(own), len(following)
    of_stems, of_pairs = (np.arange(len(texts)).repeat(lengths[at::2]) for at in (0, 1))
    keys = [keys_of(np.array(stems, int), GROUPS + each) for each in groups]
    keys += [np.array(pairs, int), index.whole_keys(Sparse.from_rows(wholes, 0))]
    rows = np.concatenate([*[of_stems] * len(groups), of_pairs, np.arange(len(texts))])
    values = np.append(np.tile(weights, len(groups)), np.ones(len(pairs) + len(texts)))
    order = np.argsort(rows, kind="stable")
    return Terms(rows[order], np.concatenate(keys)[order], values[order])


def coverage_of(
    index: TextIndex, texts: Sequence[str], groups: Collection[int], items: Ints
) -> Floats:
    """Return the share of each text's words that each of its `items` has, by their rarity.

    Stop words, and words that no item has, play no part.
    """
    vocabulary = index.vocabulary
    found = [
        (text, meaning)
        for text, words in enumerate(meanings_of(index, texts))
        for word, meaning in words
        if meaning.weights and word not in vocabulary.stop_words
    ]
    owners = np.array([text for text, _ in found], int)
    stems = Sparse.from_rows([[*each.weights] for _, each in found], 0)
    keys = np.column_stack([keys_of(stems.columns, GROUPS + each) for each in groups]).ravel()
    terms = Terms(stems.rows.repeat(len(groups)), keys, np.ones(len(keys)))
    worth = vocabulary.rarity[[each.read_as[0] for _, each in found]]
    by_text = Sparse.of(
        np.bincount(owners, minlength=len(texts)), np.arange(len(found)), worth, len(found)
    )
    are_had = index.at(terms, items[owners]) > 0
    return by_text.scaled(reciprocal(by_text.row_sums())).dense_product(are_had.astype(np.float32))


def _meaning(index: TextIndex, word: str, is_open: bool, stem: int) -> Meaning:
    vocabulary, weights = index.vocabulary, {stem: 1.0} if stem >= 0 else {}
    if not word.isalpha():
        return Meaning(weights, [stem])

    def add(stems: list[int], weight: float) -> None:
        """A rarer stem counts for no more than the word itself, or else than the commonest."""
        for each in stems:
            usual, own = (
                vocabulary.rarity.item(e) for e in (stem if stem >= 0 else stems[0], each)
            )
            weights[each] = max(weights.get(each, 0), weight * min(usual / own, 1))

    if parts := _parts(index, word):
        weights |= {each: max(weights.get(each, 0), SPLIT if stem >= 0 else 1) for each in parts}
    if is_open and (stem < 0 or len(word) > 2):
        add(
            vocabulary.completions(word),
            COMPLETED if vocabulary.is_rare(stem) and not parts else RELATED / 2,
        )
    if stem < 0 and not parts:
        add(vocabulary.commonest(meant := vocabulary.corrections(word)), CORRECTED)
        for part in _parts(index, meant[0]) if meant else ():
            add([part], SPLIT)
    add(vocabulary.relatives(word), RELATED)
    if stem < 0 and parts:
        return Meaning(weights, parts)
    return Meaning(weights, [max(weights, key=weights.__getitem__, default=-1)])


def _parts(index: TextIndex, word: str) -> list[int]:
    """Return the stems of two words that make up this one, if a title has them side by side."""
    stem_of = index.vocabulary.stem_of
    cuts = (at for at in range(1, len(word) - 1) if word[:at] in stem_of)
    ends = ((at, stem_of.get(word[at:], stem_of.get(word[at:-1], -1))) for at in cuts)
    splits = ([stem_of[word[:at]], end] for at, end in ends if end >= 0)
    return next((each for each in splits if index.has(each[0] << 32 | each[1])), [])
