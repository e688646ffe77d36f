"""The quick ways to number items, beside the plain one."""

import random

import pytest

from itemstream.mining.items import Numbering
from itemstream.mining.spellings import IndexedNumbering


@pytest.mark.parametrize("seed", range(6))
def test_the_indexed_numbering_numbers_items_as_the_plain_one_does(seed):
    rng, plain, indexed = random.Random(seed), Numbering(), IndexedNumbering()
    for _ in range(30):
        letters = rng.choice(["abc", "ab ", "ab e\u0301é\ud800"])
        lengths = rng.choices([0, 1, 2, 3, 5, 8, 400], k=rng.choice([0, 1, 300]))
        values = ["".join(rng.choices(letters, k=length)) for length in lengths]
        values += rng.choice([[], [], [], [7, None], ["a\0b"]])
        assert indexed.numbers(values).tolist() == plain.numbers(values).tolist()
    assert indexed.names == plain.names


def test_long_spellings_with_one_key_stay_apart():
    # Thue-Morse words collide under every polynomial hash modulo a power of two.
    word = "".join("ab"[place.bit_count() % 2] for place in range(2048))
    twin = word.translate(str.maketrans("ab", "ba"))
    assert IndexedNumbering().numbers([word, twin, word]).tolist() == [0, 1, 0]
