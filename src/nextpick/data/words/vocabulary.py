"""The words of a catalogue and their stems, and which of them a typed word may mean."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import islice
from string import ascii_lowercase

import numpy as np

from nextpick.data.words.language import stemmer_of, stop_words_of, tokens
from nextpick.data.words.terms import counted, english_stop_words
from nextpick.kernels.growing import grown
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Bools, Floats, Ints

SHORTEST_PART, TWO_TYPOS = 4, 7  # letters: of a word that has relatives, and that may have two
MOST_MEANT, MOST_READ = 4, 500
OF_STOP_WORDS = 0.6  # of their rarity, which long texts are counted without


class Vocabulary:
    """Every word that the index has met. Stems are given by number."""

    def __init__(self, language: str) -> None:
        self.stop_words = english_stop_words() if language == "en" else stop_words_of(language)
        self.rarity: Floats = np.empty(0, np.float32)  # of each stem
        self.stem_of: dict[str, int] = {}  # by word, in just the form that some item has
        self._language, self._rarest = language, 1.0
        self._words: dict[str, int] = {}
        self._stems: dict[str, int] = {}
        self._stem_at, self._is_stop_word = np.empty(0, np.int32), np.empty(0, bool)
        self._is_stop_stem = np.empty(0, bool)
        self._forward: list[str] = []
        self._backward: list[str] = []

    def stems_in(self, texts: Iterable[str], without_stop_words: bool = False) -> Sparse:
        """Learn the words of some texts, and return a row of stems for each, in their order."""
        # No token spans a space, so what stands between spaces is cut into tokens only once.
        pieces: dict[str, int] = {}
        of_texts = counted(map(str.split, texts), pieces)
        found = counted(map(tokens, pieces), self._words).take(of_texts.columns)
        found, stems = found._replace(starts=found.starts[of_texts.starts]), self._stems
        if new := list(islice(reversed(self._words), len(self._words) - len(self.stem_of)))[::-1]:
            numbers = [stems.setdefault(e, len(stems)) for e in stemmer_of(self._language)(new)]
            self.stem_of.update(zip(new, numbers, strict=True))
            self._stem_at = grown(self._stem_at, len(self._words), numbers)
            are_stop_words = [each in self.stop_words for each in new]
            self._is_stop_word = grown(self._is_stop_word, len(self._words), are_stop_words)
            self.rarity = grown(self.rarity, len(stems), self._rarest)
            self._is_stop_stem = grown(self._is_stop_stem, len(stems), False)
            self._is_stop_stem[np.array(numbers)[are_stop_words]] = True
            self._forward = sorted([*self._forward, *new])
            self._backward = sorted([*self._backward, *(each[::-1] for each in new)])
        found = found.where(~self._is_stop_word[found.columns]) if without_stop_words else found
        return found._replace(columns=self._stem_at[found.columns], width=len(stems))

    def settle(self, frequencies: Floats, items: int) -> None:
        """Fix each stem's rarity by the number of items that have it. Later ones are the rarest.

        It is BM25's, drawn toward a middling one: the common word of a search often says what
        kind of thing is meant.
        """
        frequencies = np.append(frequencies, 1).clip(1)
        rarity = 1.5 * np.log1p((items + 1.5 - frequencies) / (frequencies + 0.5)) ** 0.75
        self.rarity[: len(rarity) - 1], self._rarest = rarity[:-1], float(rarity[-1])
        self.rarity[self._is_stop_stem] *= OF_STOP_WORDS

    def stems_of(self, words: list[str]) -> list[int]:
        """Return the stem of each word, or -1 where no item has it."""
        return [self._stems.get(each, -1) for each in stemmer_of(self._language)(words)]

    def completions(self, start: str) -> list[int]:
        """Return the commonest stems of the words that start so."""
        return self.commonest(_starting(self._forward, start, MOST_READ))

    def relatives(self, word: str) -> list[int]:
        """Return the commonest stems of the words that start or end this one, or that it does."""
        if len(word) < SHORTEST_PART:
            return []
        cuts, ending = (
            range(SHORTEST_PART, len(word)),
            _starting(self._backward, word[::-1], MOST_READ),
        )
        longer = _starting(self._forward, word, MOST_READ)
        longer += [each[::-1] for each in ending if len(each) > len(word) + 2]
        parts = [word[:at] for at in cuts] + [word[-at:] for at in cuts[:-2]]
        return self.commonest(longer) + self.commonest(filter(self.stem_of.__contains__, parts))

    def corrections(self, word: str) -> list[str]:
        """Return the words that are the fewest slips from this one."""
        from rapidfuzz import distance, process

        if len(word) < SHORTEST_PART:
            return []
        # Only the first letter is tried one by one, which spares reading all the words.
        others = [each + word[at:] for at in (0, 1) for each in ("", *ascii_lowercase)]
        others = [each for each in (*others, word[1::-1] + word[2:]) if each in self.stem_of]
        choices, slips = _starting(self._forward, word[0]) + others, 1 + (len(word) >= TWO_TYPOS)
        near = process.extract(
            word, choices, scorer=distance.OSA.distance, score_cutoff=slips, limit=20
        )
        return [each for each, found, _ in near if found == near[0][1]]

    def are_stop_stems(self, stems: Ints) -> Bools:
        """Return a mask of the stems of stop words."""
        return self._is_stop_stem[stems]

    def is_rare(self, stem: int) -> bool:
        """Tell whether at most an item or two have a stem, so that it may be half of a word."""
        return stem < 0 or self.rarity.item(stem) > 0.95 * self._rarest

    def commonest(self, words: Iterable[str]) -> list[int]:
        """Return the commonest few stems of some known words."""
        stems = sorted({self.stem_of[each] for each in words})
        return sorted(stems, key=self.rarity.item)[:MOST_MEANT] if len(stems) > 1 else stems


def _starting(words: list[str], start: str, most: int = 2**30) -> list[str]:
    first = bisect_left(words, start)
    return words[
        first : bisect_left(words, start + "\U0010ffff", first, min(first + most, len(words)))
    ]
