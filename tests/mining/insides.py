"""A miner's trie and lattice as plain sets, and what must be true of them between updates."""

from itertools import combinations

from numba import njit

from itemstream.mining.prefut import border, pairs
from tests.mining.plain import Counts
from tests.support import oracle


# Not cached: Numba's cache would miss a change to the structs.
@njit
def _trie_arrays(trie):
    nodes, links = trie.nodes[: trie.size].copy(), trie.links.copy()
    extensions = trie.extension_ranks.copy(), trie.extension_values.copy()
    return nodes, links, trie.ranks[: trie.rank_end].copy(), *extensions, trie.hashed_pairs


@njit
def _pair_arrays(trie):
    return trie.triangle[: trie.rank_end**2].copy(), trie.more_pairs.copy()


@njit
def _lattice_arrays(lattice):
    return lattice.nodes[: lattice.size].copy(), lattice.edges.copy(), lattice.ranks.copy()


def _chain(first, following):
    while first:
        yield first
        first = following[first]


def _columns(records):
    return {name: records[name].tolist() for name in records.dtype.names}


def _items_by_rank(miner):
    ranks = _trie_arrays(miner._model.incremental.prefut.trie)[2]
    return [None, *(miner.recorded().numbering.names[item] for item in ranks["item"][1:])]


class TrieView:
    """The border's counts lack the transactions that wait for the next look."""

    def __init__(self, miner):
        self.trie = miner._model.incremental.prefut.trie
        nodes, links, _, ranks, values, self.hashed_pairs = _trie_arrays(self.trie)
        nodes, links, ranks, values = (
            _columns(nodes),
            _columns(links),
            ranks.tolist(),
            values.tolist(),
        )
        self.items = items = _items_by_rank(miner)
        spans = [range(at, at + n) for at, n in zip(nodes["links"], nodes["size"], strict=True)]
        sets = [frozenset(items[links["rank"][link]] for link in span) for span in spans]
        assert len(set(sets)) == len(sets)
        self.counts = dict(zip(sets[1:], nodes["count"][1:], strict=True))
        self.closures = dict(zip(sets[1:], nodes["closure"][1:], strict=True))
        self.extended = {s for s, flag in zip(sets, nodes["is_extended"], strict=True) if flag}
        self.border, self.witnesses, children = {}, {}, []
        for node, own in enumerate(sets):
            for link in spans[node]:
                assert sets[links["subset"][link]] == own - {items[links["rank"][link]]}
            for leaf in _chain(nodes["first_leaf"][node], nodes["next_leaf"]):
                assert sets[leaf] not in self.witnesses
                self.witnesses[sets[leaf]] = own
            start = nodes["start"][node]
            for place in range(start, start + nodes["extensions"][node]):
                longer = own | {items[ranks[place]]}
                if place < start + nodes["children"][node]:
                    assert sets[values[place]] == longer
                    children.append(values[place])
                else:
                    assert longer not in self.border
                    self.border[longer] = values[place]
        assert sorted(children) == [node for node, own in enumerate(sets) if len(own) > 1]

    def unlisted_pairs(self):
        triangle, table = _pair_arrays(self.trie)
        cells, hashed, found = triangle.tolist(), dict(table.tolist()), {}
        for low, high in combinations(range(1, len(self.items)), 2):
            key = high * (high - 1) // 2 + low
            count = cells[key] if key < len(cells) else hashed.get(key, 0)
            if count not in (pairs.LISTED, -1):
                found[frozenset((self.items[low], self.items[high]))] = count
        return found


class LatticeView:
    def __init__(self, miner):
        live, items = miner._model.incremental, _items_by_rank(miner)
        nodes, edges, ranks = _lattice_arrays(live._lattice)
        nodes, edges, ranks = _columns(nodes), _columns(edges), ranks.tolist()
        self.level = live.tallies.level
        self.sets = sets = {
            node: frozenset(items[rank] for rank in ranks[start : start + nodes["size"][node]])
            for node, start in enumerate(nodes["start"])
            if nodes["is_live"][node]
        }
        self.counts = {own: nodes["count"][node] for node, own in sets.items()}
        assert len(self.counts) == len(sets)

        def neighbours(node, kind):
            chain = _chain(nodes[f"first_{kind}"][node], edges[f"next_{kind}"])
            return {sets[edges[kind][edge]] for edge in chain}

        self.children = {own: neighbours(node, "child") for node, own in sets.items()}
        self._parents = {own: neighbours(node, "parent") for node, own in sets.items()}

    def assert_linked(self):
        down = {(own, child) for own, some in self.children.items() for child in some}
        assert down == {(parent, own) for own, some in self._parents.items() for parent in some}
        below = {}
        for own in sorted(self.children, key=len):
            below[own] = self.children[own].union(*(below[each] for each in self.children[own]))
            assert below[own] == set(filter(own.__gt__, self.counts))


def assert_sound(miner, baskets, max_size=None):
    """Check the trie and the lattice against the baskets, and give the lattice.

    It has the border looked at, so nothing waits afterwards."""
    true, lattice, prefut = Counts(baskets), LatticeView(miner), miner._model.incremental.prefut
    reaching = true.frequent(lattice.level, max_size)
    assert lattice.counts == (reaching if max_size else oracle.closed(reaching))
    lattice.assert_linked()

    before = prefut.state()
    border.look(prefut.trie)
    trie = TrieView(miner)
    assert trie.counts == {each: true[each] for each in trie.counts}
    for each, count in trie.counts.items():
        assert len(each) == 1 or all(each - {item} in trie.extended for item in each)
        if count >= lattice.level:
            closure = lattice.sets[trie.closures[each]]
            assert each <= closure and lattice.counts[closure] == count, (each, closure)
        else:
            assert trie.closures[each] == 0
    for each, count in reaching.items():
        if max_size:
            assert each in trie.counts
        elif all(reaching.get(each - {item}) != count for item in each):
            assert each in trie.extended
    leaves = {each for each in trie.counts.keys() - trie.extended if len(each) != max_size}
    assert trie.witnesses.keys() == leaves
    for leaf, witness in trie.witnesses.items():
        assert (witness < leaf, true[witness]) == (True, true[leaf])

    longer = {each | {item} for each in trie.extended for item in trie.items[1:]}
    expected = {
        each: true[each]
        for each in longer - trie.counts.keys()
        if max_size != 1 and all(each - {item} in trie.extended for item in each)
    }
    unlisted = {} if max_size == 1 else trie.unlisted_pairs()
    assert not unlisted.keys() & trie.border.keys()
    assert trie.border | unlisted == expected
    assert max(unlisted.values(), default=0) < before.pair_level
    highest = max(expected.values(), default=0)
    assert highest <= before.peak + before.c  # The safety number rests on this bound.
    untracked = [true[[item]] for item in true.bits.keys() - set(trie.items)]
    assert max([highest, *untracked]) < lattice.level
    return lattice
