"""Finds items by what a person types: a code, a name, some of its words, or a misspelling."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import filterfalse
from typing import Literal

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from itemstream.mining.items import folded
from itemstream.mining.rows import Longs

Match = Literal["exact", "part", "near"]
HINTS = 5  # How many near spellings are offered for an unknown item.
_WORD = re.compile(r"\w+")
_MOST_WORDS = 12
_NEAR_WORDS = 8


class Directory:
    """A numbering's items, as one text in one letter case. It follows the growing list of codes."""

    def __init__(self, codes: Sequence[str], names: Mapping[str, str]) -> None:
        self.codes, self._names, self.size = codes, names, 100 * len(codes)
        self._text, self._ends = "", np.empty(0, np.int64)
        self._words: set[str] = set()
        self._words_end = 0  # They are those of the text up to here.
        self._catch_up()

    def name_of(self, number: int) -> str:
        return self._names.get(self.codes[number]) or self.codes[number]

    def search(self, text: str, counts: Longs) -> tuple[Longs, list[Match]]:
        """Give the items in any basket: exact matches, then the others, the most common first.

        Near spellings are given only where nothing else is. Both results run side by side.
        """
        self._catch_up()
        found = present = np.flatnonzero(counts)
        words = sorted(set(folded(text).split()), key=len, reverse=True)[:_MOST_WORDS]
        for word in words:
            found = self._holding(word, found)
        if not len(found):
            found = self._near(_WORD.findall(folded(text))[:_MOST_WORDS], present, counts)
            return found, ["near"] * len(found)
        found = found[np.argsort(-counts[found], kind="stable")]
        exact = self.exactly(text, found).tolist() if words else []
        others = found[~np.isin(found, exact)]
        matches: list[Match] = ["exact"] * len(exact)
        matches += ["part"] * len(others)
        return np.concatenate([np.array(exact, np.int64), others]), matches

    def exactly(self, text: str, among: Longs) -> Longs:
        """Give the items whose whole name or code is the text, in any letter case."""
        self._catch_up()
        return self._holding(f"\n{folded(text)}\n", among)

    def _near(self, words: list[str], found: Longs, counts: Longs) -> Longs:
        """Give the items that hold each word, or one a slip or two from it. The nearest lead."""
        slips, found = np.zeros(len(counts), np.int64), found if words else found[:0]
        for word in words:
            left = found
            for spelling, distance in self._spellings(word):
                if len(left):
                    holding = self._holding(spelling, left)
                    slips[holding] += distance
                    left = left[~np.isin(left, holding)]
            found = found[~np.isin(found, left)]
            if not len(found):
                break
        # "Spagetti" means "Spaghetti" before "Spaghetti sauce", however well that sells.
        is_longer = [len(_WORD.findall(self.name_of(one))) > len(words) for one in found.tolist()]
        return found[np.lexsort((-counts[found], np.array(is_longer), slips[found]))]

    def _spellings(self, word: str) -> Iterable[tuple[str, int]]:
        yield word, 0
        if len(word) > 2 and not word.isdecimal():  # A near number is another product.
            slips = 1 if len(word) < 6 else 2
            near = process.extract_iter(
                word, self._vocabulary(), scorer=OSA.distance, score_cutoff=slips
            )
            nearest = sorted((int(distance), one) for one, distance, _ in near if distance)
            yield from ((one, distance) for distance, one in nearest[:_NEAR_WORDS])

    def _holding(self, text: str, among: Longs) -> Longs:
        pattern = re.escape(text) + ".*"  # One match a line is enough.
        starts = map(re.Match.start, re.finditer(pattern, self._text))
        holds = np.zeros(len(self._ends), np.bool_)
        holds[np.searchsorted(self._ends, np.fromiter(starts, np.int64), "right")] = True
        return among[holds[among]]

    def _catch_up(self) -> None:
        if new := self.codes[len(self._ends) :]:
            # A line for the name and one for the code, so that one search finds either.
            texts = [f"\n{self._names.get(code, '')}\n{code}\n".casefold() for code in new]
            ends = len(self._text) + np.cumsum(list(map(len, texts)))
            self._text, self._ends = self._text + "".join(texts), np.append(self._ends, ends)

    def _vocabulary(self) -> set[str]:
        lines = " ".join(set(self._text[self._words_end :].split("\n")))
        self._words.update(filterfalse(str.isdecimal, _WORD.findall(lines)))
        self._words_end = len(self._text)
        return self._words
