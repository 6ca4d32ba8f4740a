"""From ids to dense numbers, and from pairs of numbers to row blocks."""

import numpy as np

from kinwise.kernels.jit import AHEAD, kernel, prefetch


@kernel
def number_hashes(
    slots: np.ndarray, count: int, low: np.ndarray, high: np.ndarray, numbers: np.ndarray, firsts: np.ndarray
) -> tuple[int, int]:
    """Number 128-bit hashes in an open-addressing table whose slots are (low, high, number + 1).

    Stops when the table is half full. Returns how many hashes were numbered and the new count of distinct ones;
    `firsts` receives the position of each hash that was new.
    """
    mask, last, before = np.uint64(len(slots) - 1), len(low) - 1, count
    for position in range(len(low)):
        coming = np.int64(low[min(position + AHEAD, last)] & mask) * 3
        prefetch(slots, coming)
        prefetch(slots, coming + 5)  # a slot may straddle two cache lines, and the next is often read too
        slot = low[position] & mask
        while slots[slot, 2] and (slots[slot, 0] != low[position] or slots[slot, 1] != high[position]):
            slot = (slot + np.uint64(1)) & mask
        if not slots[slot, 2]:
            if 2 * count >= len(slots):
                return position, count
            firsts[count - before] = position
            count += 1
            slots[slot, 0], slots[slot, 1], slots[slot, 2] = low[position], high[position], count
        numbers[position] = slots[slot, 2] - np.uint64(1)
    return len(low), count


@kernel
def move_slots(old: np.ndarray, new: np.ndarray) -> None:
    """Copy a table of `number_hashes` into a larger one."""
    mask = np.uint64(len(new) - 1)
    for source in range(len(old)):
        if old[source, 2]:
            slot = old[source, 0] & mask
            while new[slot, 2]:
                slot = (slot + np.uint64(1)) & mask
            new[slot, 0], new[slot, 1], new[slot, 2] = old[source, 0], old[source, 1], old[source, 2]


@kernel
def hash_texts(data: np.ndarray, ends: np.ndarray, out: np.ndarray) -> None:
    """64-bit FNV-1a of each run of bytes. Unlike polars' hash, it is the same in every version."""
    start = 0
    for text in range(len(ends)):
        state = np.uint64(0xCBF29CE484222325)
        for position in range(start, ends[text]):
            state = (state ^ np.uint64(data[position])) * np.uint64(0x100000001B3)
        out[text], start = state, ends[text]


@kernel
def tally(values: np.ndarray, counts: np.ndarray) -> None:
    """`np.bincount` without its 64-bit copy of the input."""
    for value in values:
        counts[np.uint64(value)] += 1


@kernel
def deal_pairs(
    rows: np.ndarray,
    columns: np.ndarray,
    block_of: np.ndarray,
    cursors: np.ndarray,
    keys: np.ndarray,
    places: np.ndarray,
) -> None:
    """Write each pair, as one sortable key, at its row block's cursor. `places`, unless empty, records where."""
    for pair in range(len(rows)):
        block = np.uint64(block_of[np.uint64(rows[pair])])
        place = cursors[block]
        cursors[block] += 1
        keys[np.uint64(place)] = (np.int64(rows[pair]) << 32) | np.int64(columns[pair])
        if len(places):
            places[pair] = place
