"""Takes the lattice through a block of transactions, one at a time.

Most nodes are only raised or lowered by a block, far from the threshold. Each of those takes its
transactions in one sum, as nothing can tell the difference. The others are watched.
"""

import numpy as np

from itemstream.mining.bitmaps import WORDS, any_bits, count_bits, load, store
from itemstream.mining.jit import kernel, popcount, prefetch, wide
from itemstream.mining.prefut.blocks import (
    CAME,
    GAINS,
    LOSSES,
    WENT,
    Signs,
    holders_of,
    load_block,
    walk,
)
from itemstream.mining.prefut.border import discount_batch, wait
from itemstream.mining.prefut.trie import Trie
from itemstream.mining.rows import Ints, Longs
from itemstream.mining.setcheck.closures import enter, leave, raise_level
from itemstream.mining.setcheck.f_list import settle, update_f_list
from itemstream.mining.setcheck.lattice import NO_PARENT, Lattice, current_count
from itemstream.mining.setcheck.relations import insert, remove
from itemstream.mining.structs import grown


@kernel
def step(
    lattice: Lattice,
    trie: Trie,
    offsets: Longs,
    items: Ints,
    signs: Signs,
    floors: Longs,
    at: int,
    ceiling: int,
) -> tuple[int, bool]:
    """The trie has counted the rows that come, and none that go. After a row whose floor is not 0,
    the threshold is settled. `at` numbers the transaction before the block.

    It stops early if the threshold would pass `ceiling` or fall below the level. It gives the rows
    that were taken, and False if it stopped. The trie then has counted just those.
    """
    load_block(trie, offsets, items, signs)
    is_walked = trie.is_counted and not any_bits(load(trie.masks, LOSSES))
    if not is_walked:
        walk(trie, False, False)
    _place_new_members(lattice, trie, is_walked)
    watched, summed = _watch(lattice, trie, ceiling)
    ends, held = _by_row(trie, watched, len(signs))
    scratch, masks = np.empty(len(watched) + 1, np.int32), trie.masks
    done, is_settled = wide(0), True
    while done < len(signs) and is_settled:
        own, leaving = held[ends[done] : ends[done + 1]], 0
        masks[(CAME if signs[done] > 0 else WENT) * WORDS + (done >> 6)] |= 1 << (done & 63)
        at += signs[done] > 0
        for member in own:
            trie.nodes[np.uint64(member)].stepped_count += signs[done]
        if len(own) and signs[done] > 0:
            insert(lattice, trie, done, own, scratch)
        elif len(own):
            leaving = remove(lattice, trie, own, scratch)
        if floors[done]:
            is_settled = settle(lattice, trie, floors[done], ceiling, at)
        # Sets below the level go only after settling: if the threshold falls, they are needed.
        for place in range(leaving * is_settled):
            leave(lattice, trie, wide(scratch[place]))
        done += 1
    _add_sums(lattice, trie, summed, done == len(signs))
    lattice.has_removed |= count_bits(load(masks, WENT)) > 0
    _uncount(trie, offsets, items, signs, done)
    if is_settled:
        follow_threshold(lattice, trie, False)
    return done, is_settled


@kernel
def retract(lattice: Lattice, trie: Trie, offsets: Longs, items: Ints) -> None:
    """Take at most a block of transactions out of the trie and the lattice, all at once."""
    discount_batch(trie, offsets, items)
    held, members = np.empty(trie.touched_count, np.int32), trie.nodes
    for place, entry in enumerate(trie.touched[: len(held)]):
        held[place], member = entry.node, members[np.uint64(entry.node)]
        member.count = member.stepped_count = member.count - entry.loss
    scratch = np.empty(len(held) + 1, np.int32)
    for place in range(remove(lattice, trie, held, scratch)):
        leave(lattice, trie, wide(scratch[place]))
    lattice.has_removed = True


@kernel
def settle_at_rest(lattice: Lattice, trie: Trie, floor: int, at: int) -> bool:
    is_settled = settle(lattice, trie, floor, wide(NO_PARENT), at)
    if is_settled:
        follow_threshold(lattice, trie, True)
    return is_settled


@kernel
def follow_threshold(lattice: Lattice, trie: Trie, has_fallen_nodes: bool) -> None:
    """Raise the level. Once transactions leave, it keeps clear of a threshold that may fall."""
    level = lattice.threshold - (lattice.threshold // 24 + 1) * lattice.has_removed
    if level > lattice.level or has_fallen_nodes:
        raise_level(lattice, trie, max(level, lattice.level))
    update_f_list(lattice, trie, wide(0))


@kernel
def _place_new_members(lattice: Lattice, trie: Trie, adds_to_touched: bool) -> None:
    """A rescan adds sets that the block makes generators. Until then, they share a closure."""
    members, links, bitmaps = trie.nodes, trie.links, trie.bitmaps
    for index in range(lattice.placed, trie.size):
        member, holders = members[index], load(trie.masks, GAINS)
        for place in range(member.links, member.links + member.size):
            holders = holders & load(bitmaps, links[place].rank)
        gain = count_bits(holders)
        if member.count - gain >= lattice.level:
            enter(lattice, trie, index, member.count - gain)
        if gain and adds_to_touched:
            entry = trie.touched[trie.touched_count]
            entry.node, entry.gain, entry.loss = index, gain, 0
            trie.touched_count += 1
    lattice.placed = trie.size


@kernel
def _watch(lattice: Lattice, trie: Trie, ceiling: int) -> tuple[Ints, Ints]:
    """Give the trie's nodes that must be followed row by row, and the lattice's that need not."""
    index, members, nodes, ranks = np.uint64, trie.nodes, lattice.nodes, lattice.ranks
    touched, found = trie.touched, trie.touched_count
    watched, summed = np.empty(found + 1, np.int32), np.empty(found + 1, np.int32)
    bitmaps, gains, losses = trie.bitmaps, load(trie.masks, GAINS), load(trie.masks, LOSSES)
    lattice.stamp += 1
    stamp, level, watched_end, summed_end = lattice.stamp, lattice.level, 0, 0
    for each in range(found):
        prefetch(members, touched[min(each + 16, found - 1)].node)
        prefetch(nodes, members[touched[min(each + 8, found - 1)].node].closure)
        entry = touched[each]
        member = members[index(entry.node)]
        member.stepped_count = member.count - entry.gain
        is_watched = member.count >= level
        if member.closure:
            node = nodes[index(member.closure)]
            if node.block != stamp:
                node.block, node.gain, node.loss = stamp, entry.gain, entry.loss
                if node.size > member.size:
                    holders = holders_of(bitmaps, ranks, node.start, wide(node.size))
                    node.gain, node.loss = count_bits(holders & gains), count_bits(holders & losses)
                node.is_summed = (node.count - node.loss > ceiling) & (node.margin > node.loss)
                summed[index(summed_end)] = member.closure
                summed_end += node.is_summed
            # A transaction that holds a generator and not its closure will split that.
            is_watched = not node.is_summed or entry.gain > node.gain
        watched[index(watched_end)] = entry.node
        watched_end += is_watched
    return watched[:watched_end], summed[:summed_end]


@kernel
def _by_row(trie: Trie, watched: Ints, rows: int) -> tuple[Longs, Ints]:
    """Give, as rows, the watched nodes that each transaction holds."""
    index, members, links, bitmaps = np.uint64, trie.nodes, trie.links, trie.bitmaps
    words, total = np.empty(WORDS, np.int64), 0
    every = load(trie.masks, GAINS) | load(trie.masks, LOSSES)
    hits, ends = np.empty(2 * len(watched) + rows, np.int64), np.zeros(rows + 2, np.int64)
    for node in watched:
        member, holders = members[index(node)], every
        for place in range(index(member.links), index(member.links + member.size)):
            holders = holders & load(bitmaps, links[place].rank)
        store(words, 0, holders)
        if len(hits) < total + rows:
            hits = grown(hits, 2 * total + rows)
        used = 0
        for word in range(WORDS):
            used |= wide(words[word] != 0) << word
        while used:
            word = _lowest_bit(used)
            row = word << 6 | _lowest_bit(words[index(word)])
            words[index(word)] &= words[index(word)] - 1
            used ^= wide(words[index(word)] == 0) << word
            hits[index(total)], total = row << 32 | node, total + 1
            ends[index(row + 2)] += 1
    for row in range(rows):
        ends[row + 2] += ends[row + 1]
    held = np.empty(total, np.int32)
    for hit in hits[:total]:
        after = index((hit >> 32) + 1)
        held[index(ends[after])] = hit & 0xFFFFFFFF
        ends[after] += 1
    return ends, held


@kernel
def _lowest_bit(word: int) -> int:
    return popcount(~word & (word - 1))


@kernel
def _add_sums(lattice: Lattice, trie: Trie, summed: Ints, is_whole: bool) -> None:
    for index in summed:
        node = lattice.nodes[np.uint64(index)]
        if is_whole:
            node.count += node.gain - node.loss
        else:
            node.count = current_count(lattice, trie, wide(index))
        node.margin -= node.loss
        node.is_summed = False


@kernel
def _uncount(trie: Trie, offsets: Longs, items: Ints, signs: Signs, done: int) -> None:
    """Take out of the trie the rows that went, and those that were to come but were not reached."""
    gone, masks, counts = np.zeros(len(signs), np.int8), trie.masks, trie.item_counts
    any_gone = False
    for row in range(len(signs)):
        if (signs[row] < 0) == (row < done):  # A removal that was made, or an insert that was not.
            gone[row], any_gone = -1, True
            for place in range(offsets[row], offsets[row + 1]):
                counts[items[place]] -= 1
    if not any_gone:
        return
    if done < len(signs):
        for word in range(WORDS):
            not_reached = masks[GAINS * WORDS + word] ^ masks[CAME * WORDS + word]
            masks[LOSSES * WORDS + word] = not_reached | masks[WENT * WORDS + word]
        walk(trie, False, False)
    members = trie.nodes
    for entry in trie.touched[: trie.touched_count]:
        members[np.uint64(entry.node)].count -= entry.loss
    wait(trie, offsets, items, gone)
