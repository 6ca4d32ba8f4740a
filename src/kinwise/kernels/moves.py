"""The local moves of the Louvain method.

A row's `state` is twice its group, plus 1 if it moved, or tried to, when it last had its turn.
"""

import numpy as np

from kinwise.kernels.jit import AHEAD, kernel, prefetch

# The least number of slots in which one row's groups are tallied: few collisions, and still inside the L1 cache.
LEAST_SLOTS = 1 << 11
FREE = 0xFFFFFFFF
# The states of this many rows stay in the L2 cache, where fetching them early only costs time.
CACHED_ROWS = 1 << 17


def tally_space(longest: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An empty hash table for rows of up to `longest` distinct groups: keys, sums, and the slots in use."""
    slots = max(LEAST_SLOTS, 1 << (8 * longest).bit_length())
    return np.full(slots, FREE, np.uint32), np.zeros(slots, np.float32), np.empty(longest + 1, np.uint32)


@kernel
def propose_moves(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    start: int,
    rows: np.ndarray,
    state: np.ndarray,
    strength: np.ndarray,
    volume: np.ndarray,
    size: np.ndarray,
    room: np.ndarray,
    price: float,
    fast: bool,
    keys: np.ndarray,
    sums: np.ndarray,
    used: np.ndarray,
    pulls: np.ndarray,
    targets: np.ndarray,
    advantages: np.ndarray,
) -> None:
    """For each of `rows` that gains by moving: its best group, and how much more link weight it has there than at home.

    Joining a group costs `price` times the row's strength times the group's volume. With `fast`, a row takes the
    group to which it has most weight, if that gains at all. Ties then go to its first neighbour, whom many share.
    `pulls` is ones, as many as `used`.
    """
    weighted, mask = len(weights) > 0, np.uint32(len(keys) - 1)
    for place in range(len(rows)):
        coming = np.uint64(rows[np.uint64(min(place + 2, len(rows) - 1))] - start)
        if len(state) > CACHED_ROWS:
            for link in range(indptr[coming], indptr[coming + np.uint64(1)]):
                prefetch(state, indices[np.uint64(link)])
            prefetch(volume, state[coming + np.uint64(start)] >> 1)
            prefetch(indices, indptr[np.uint64(rows[np.uint64(min(place + 8, len(rows) - 1))] - start)])
        row, local = np.uint64(rows[place]), np.uint64(rows[place] - start)
        first, stop = np.uint64(indptr[local]), np.uint64(indptr[local + np.uint64(1)])
        home, stale, count = np.uint32(state[row] >> 1), np.uint32(state[row] & 1), np.uint64(0)
        at_home = away = np.float32(0)
        for link in range(first, stop):
            other = state[np.uint64(indices[link])]
            differs = np.uint32(other >> 1) != home
            used[count] = other >> 1
            if weighted:
                pulls[count] = weights[link]
                away += weights[link] * np.float32(differs)
                at_home += weights[link] * np.float32(not differs)
            count += np.uint64(differs)
            stale |= np.uint32(other & differs)
        if not weighted:
            at_home, away = np.float32(stop - first - count), np.float32(count)
        cost = price * strength[row]
        best = at_home - cost * (volume[home] - strength[row])
        if not stale or best >= away:
            continue
        most, heaviest = np.float32(0), home
        for entry in range(count):
            group = used[entry]
            slot = np.uint32(group & mask)
            while min(keys[slot] ^ group, keys[slot] ^ FREE):
                slot = np.uint32((slot + 1) & mask)
            weight = sums[slot] + pulls[entry]
            keys[slot], sums[slot], used[entry] = group, weight, slot
            heaviest = group if weight > most else heaviest
            most = max(most, weight)
            prefetch(volume, group)
        if fast and most - cost * volume[heaviest] > best and (len(room) == 0 or room[heaviest] >= size[row]):
            best, targets[place], advantages[place] = np.inf, heaviest, most - at_home
        if most > best:
            for entry in range(count):
                group, weight = keys[used[entry]], sums[used[entry]]
                gain = weight - cost * volume[group]
                if gain > best and (len(room) == 0 or room[group] >= size[row]):
                    best, targets[place], advantages[place] = gain, group, weight - at_home
        for entry in range(count):
            keys[used[entry]], sums[used[entry]] = FREE, 0


@kernel
def apply_moves(
    rows: np.ndarray,
    targets: np.ndarray,
    advantages: np.ndarray,
    state: np.ndarray,
    strength: np.ndarray,
    volume: np.ndarray,
    size: np.ndarray,
    room: np.ndarray,
    price: float,
    left_for: np.ndarray,
) -> float:
    """Make the proposed moves that still gain after the ones before them. Returns the weight gained.

    `left_for` is all -1, before and after. Meanwhile it holds where each group's last leaver went, which stops
    two neighbours from swapping places for ever.
    """
    total, last = 0.0, len(rows) - 1
    for place in range(len(rows)):
        coming = max(targets[min(place + AHEAD, last)], 0)
        prefetch(volume, coming)
        prefetch(left_for, coming)
        row, target = np.uint64(rows[place]), targets[place]
        home = state[row] >> 1
        state[row] = 2 * home + (target >= 0)
        if target < 0 or left_for[target] == home or (len(room) and room[target] < size[row]):
            continue
        gain = advantages[place] - price * strength[row] * (volume[target] - volume[home] + strength[row])
        if gain > 0 and volume[target] > 0:
            total += gain
            state[row], left_for[home], targets[place] = 2 * target + 1, target, -2 - home
            volume[home] -= strength[row]
            volume[target] += strength[row]
            if len(room):
                room[home] += size[row]
                room[target] -= size[row]
    for target in targets:
        if target < -1:
            left_for[-2 - target] = -1
    return total
