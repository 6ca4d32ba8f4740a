"""Sweeps over each entity's events in time order, with exponentially decayed sums as the state.

A state is one float64 vector: the time of the latest event, that of the first, the latest time at which each term was
not zero, and then each term's sum at each level. Level 0 holds the latest moment alone, the last level forgets nothing,
and those between decay at `rates`.
"""

import numpy as np

from kinwise.kernels.jit import AHEAD, LANES, kernel, prefetch

# What an event adds to a term. A row of `terms` is (kind, column, category).
ONE, PRESENT, VALUE, SQUARE, CATEGORY, PARTNER = range(6)
# What is read from a state. A row of `reads` is (kind, output column, term, term that counts, level, own column).
TOTAL, PARTNERS, PARTNER_SHARE, SINCE, AGE, RATE, MEAN, ELAPSED, TREND, RATIO, DEVIATION, USUAL = range(12)
# How a row stands to its pair of entities. Of the rows of the pair's first moment, only one is counted.
MET_BEFORE, FIRST, ALSO_FIRST = range(3)
# How a row's entity stands. An empty cell counts as a hub, since neither tells whose row it is.
HUB, FRESH, KNOWN = range(3)

NEVER = 1e30  # the time since an event that has not happened: a number, so that monotone constraints cover it
_HEAD = 2
_AHEAD = 8
_GRID = 2.0**20  # differences are rounded, or trees would split on the sign of a rounding error


def group(order: np.ndarray, codes: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort: the rows in `order` of each `wanted` entity, as bounds and rows."""
    # NumPy makes the arrays, since it asks for huge pages and numba does not.
    pairs, bounds = np.empty((len(order) + 1, 2), np.int32), np.zeros(len(wanted) + 2, np.int32)
    count = _select(order, codes, np.packbits(np.append(wanted, False), bitorder="little"), len(wanted), pairs)
    rows = np.empty(count, np.int32)
    _sort_by_entity(pairs[:count], bounds, rows)
    return bounds[:-1], rows


@kernel
def _select(order: np.ndarray, codes: np.ndarray, wanted: np.ndarray, entities: int, pairs: np.ndarray) -> int:
    """Lists (entity, row) where the entity's bit is set. Nothing branches, so the reads of memory overlap."""
    count, block = 0, np.empty(512, np.uint32)
    for start in range(0, len(order), len(block)):
        size = min(len(block), len(order) - start)
        for at in range(size):
            block[at] = codes[np.uint64(order[np.uint64(start + at)])]
        for at in range(size):
            entity = min(int(block[at]), entities)  # -1 is beyond every entity too
            pairs[np.uint64(count), 0], pairs[np.uint64(count), 1] = entity, order[np.uint64(start + at)]
            count += wanted[np.uint64(entity >> 3)] >> (entity & 7) & 1
    return count


@kernel
def _sort_by_entity(pairs: np.ndarray, bounds: np.ndarray, rows: np.ndarray) -> None:
    last = len(pairs) - 1
    for at in range(len(pairs)):
        prefetch(bounds, pairs[min(at + AHEAD, last), 0] + 2)
        bounds[pairs[at, 0] + 2] += 1
    for entity in range(2, len(bounds)):
        bounds[entity] += bounds[entity - 1]
    for at in range(len(pairs)):
        prefetch(bounds, pairs[min(at + AHEAD, last), 0] + 1)
        prefetch(rows, bounds[pairs[min(at + AHEAD // 2, last), 0] + 1])
        rows[bounds[pairs[at, 0] + 1]] = pairs[at, 1]
        bounds[pairs[at, 0] + 1] += 1


@kernel
def mark_standing(bounds: np.ndarray, rows: np.ndarray, times: np.ndarray, hub_rows: float, out: np.ndarray) -> None:
    """Marks each row's entity as fresh, known or a hub, by its strictly earlier rows."""
    for entity in range(len(bounds) - 1):
        earlier = 0
        for place in range(bounds[entity], bounds[entity + 1]):
            coming = rows[min(place + AHEAD, len(rows) - 1)]
            prefetch(times, coming)
            prefetch(out, coming)
            if place > bounds[entity] and times[rows[place]] > times[rows[place - 1]]:
                earlier = place - bounds[entity]
            out[rows[place]] = HUB if earlier >= hub_rows else KNOWN if earlier else FRESH


def mark_meetings(
    bounds: np.ndarray, rows: np.ndarray, times: np.ndarray, partners: np.ndarray, size: int, out: np.ndarray
) -> None:
    """Marks the rows at which an entity first meets a partner. `size` bounds the partners' codes."""
    _mark_meetings(bounds, rows, times, partners, np.full(size, -1, np.int32), out)


@kernel
def _mark_meetings(
    bounds: np.ndarray, rows: np.ndarray, times: np.ndarray, partners: np.ndarray, met: np.ndarray, out: np.ndarray
) -> None:
    """`met` takes the place in `rows` of each partner's first row with the latest entity."""
    for entity in range(len(bounds) - 1):
        for place in range(bounds[entity], bounds[entity + 1]):
            prefetch(partners, rows[min(place + 2 * _AHEAD, len(rows) - 1)])
            coming = rows[min(place + _AHEAD, len(rows) - 1)]
            prefetch(met, partners[coming])
            prefetch(times, coming)
            prefetch(out, coming * out.strides[0])
            row = rows[place]
            if partners[row] < 0:
                continue
            if met[partners[row]] < bounds[entity]:
                met[partners[row]] = place
                out[row] = FIRST
            elif times[rows[met[partners[row]]]] == times[row]:
                out[row] = ALSO_FIRST


@kernel
def first_with(rows: np.ndarray, partners: np.ndarray, partner: int) -> int:
    """The first of `rows` with this partner, or -1."""
    for row in rows:
        if partners[row] == partner:
            return int(row)
    return -1


@kernel
def latest_partners(
    bounds: np.ndarray, rows: np.ndarray, times: np.ndarray, partners: np.ndarray, asked: np.ndarray, at: np.ndarray
) -> np.ndarray:
    """The partner in each asked entity's latest rows before `at`, or -1 if it has none or they disagree."""
    agreed = np.empty(len(rows), np.int32)
    for entity in range(len(bounds) - 1):
        for place in range(bounds[entity], bounds[entity + 1]):
            tied = place > bounds[entity] and times[rows[place]] == times[rows[place - 1]]
            agreed[place] = -1 if tied and agreed[place - 1] != partners[rows[place]] else partners[rows[place]]
    found = np.full(len(asked), -1, np.int32)
    for query, entity in enumerate(asked):
        if 0 <= entity < len(bounds) - 1:
            earlier = count_before(rows[bounds[entity] : bounds[entity + 1]], times, at[query])
            found[query] = agreed[bounds[entity] + earlier - 1] if earlier else -1
    return found


@kernel
def count_before(rows: np.ndarray, times: np.ndarray, moment: float) -> int:
    """How many of `rows`, which are in time order, come strictly before `moment`."""
    low, high = 0, len(rows)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if times[rows[middle]] < moment else (low, middle)
    return low


@kernel
def empty_state(terms: int, levels: int) -> np.ndarray:
    state = np.zeros(_HEAD + terms * (1 + levels))
    _clear(state, terms)
    return state


@kernel
def _clear(state: np.ndarray, terms: int) -> None:
    for place in range(len(state)):
        state[place] = -np.inf if place < _HEAD + terms else 0.0
    state[1] = np.inf


@kernel
def advance(
    state: np.ndarray,
    rows: np.ndarray,
    start: int,
    stop: int,
    until: float,
    times: np.ndarray,
    values: np.ndarray,
    meetings: np.ndarray,
    rates: np.ndarray,
    terms: np.ndarray,
) -> int:
    """Takes in the events of `rows[start:stop]` that come strictly before `until`, and says where it stopped."""
    width, levels = len(terms), len(rates) + 2
    sums = _HEAD + width
    for place in range(start, stop):
        coming = rows[min(place + 2 * _AHEAD, len(rows) - 1)]
        prefetch(times, coming)
        prefetch(values, coming * values.shape[1])
        prefetch(meetings, coming * meetings.shape[1])
        row = rows[place]
        time = times[row]
        if time >= until:
            return place
        if state[1] == np.inf:
            state[0] = state[1] = time
        elif time > state[0]:
            for level in range(levels - 1):
                kept = np.exp(rates[level - 1] * (state[0] - time)) if level else 0.0
                for term in range(width):
                    state[np.uint64(sums + level * width + term)] *= kept
            state[0] = time
        for term in range(width):
            kind, column = terms[term, 0], terms[term, 1]
            if kind == ONE:
                added = 1.0
            elif kind == PARTNER:
                added = 1.0 if meetings[row, column] == FIRST else 0.0
            else:
                added = np.float64(values[row, column])
                if np.isnan(added):
                    continue
                if kind == PRESENT:
                    added = 1.0
                elif kind == CATEGORY:
                    added = 1.0 if added == terms[term, 2] else 0.0
                elif kind == SQUARE:
                    added *= added
            if added != 0:
                state[np.uint64(_HEAD + term)] = time
                for level in range(levels):
                    state[np.uint64(sums + level * width + term)] += added
    return stop


@kernel
def read(
    state: np.ndarray,
    time: float,
    own: int,
    own_values: np.ndarray,
    own_meetings: np.ndarray,
    rates: np.ndarray,
    terms: np.ndarray,
    reads: np.ndarray,
    priors: np.ndarray,
    kept: np.ndarray,
    out: np.ndarray,
    place: int,
) -> None:
    """Fills row `place` of `out`, for the row `own` at `time`. `priors` has (mean, weight); `kept` is scratch space."""
    width, ever = len(terms), len(rates) + 1
    sums = _HEAD + width
    kept[0] = kept[ever] = 1.0
    for level in range(1, ever):
        kept[level] = np.exp(rates[level - 1] * (state[0] - time)) if state[0] > -np.inf else 0.0
    for number in range(len(reads)):
        kind, term, counter, level = reads[number, 0], reads[number, 2], reads[number, 3], reads[number, 4]
        column, weight = reads[number, 5], priors[number, 1]
        total, count = state[sums + level * width + term], state[sums + level * width + counter]
        if kind == TOTAL:
            found = total * kept[level]
        elif kind == PARTNERS:
            found = total * kept[level] + (own_meetings[own, column] != MET_BEFORE)
        elif kind == PARTNER_SHARE:
            found = (total + (own_meetings[own, column] != MET_BEFORE)) / (count + 1)
        elif kind == SINCE:
            found = min(time - state[_HEAD + term], NEVER)
        elif kind == AGE:
            found = min(max(time - state[1], 0.0), NEVER)
        elif kind == RATE:
            found = priors[number, 0]
            if level == 0:  # unshrunk, or one new case could count for less than the several that it displaces
                found = total / count if count else found
            else:
                for longer in range(ever, level - 1, -1):
                    at = sums + longer * width
                    found = (state[at + term] * kept[longer] + weight * found) / (
                        state[at + counter] * kept[longer] + weight
                    )
        elif count == 0 or (kind >= RATIO and np.isnan(own_values[own, column])):
            found = np.nan
        elif kind == ELAPSED:  # the priors hold the centre and scale of the encoding
            found = np.rint(time - (np.sinh(total / count) * weight + priors[number, 0]))
        elif kind == USUAL:  # the categories' terms follow `term` in order
            category = own_values[own, column]
            found = state[sums + level * width + term + int(category)] / count if 0 <= category < weight else np.nan
        else:
            found = total / count
            if kind == DEVIATION:  # the term of the squares follows `term`
                scatter = state[sums + level * width + term + 1] - total * found
                spread = np.sqrt((scatter + weight * priors[number, 0]) / (count + weight))
                found = (own_values[own, column] - found) / spread
            elif kind == RATIO:
                found = (max(own_values[own, column], 0.0) + weight) / (max(found, 0.0) + weight)
            elif kind == TREND:
                usual = state[sums + ever * width + term] / state[sums + ever * width + counter]
                found = (max(found, 0.0) + weight) / (max(usual, 0.0) + weight)
            found = np.rint(found * _GRID) / _GRID
        out[place, reads[number, 1]] = found


@kernel
def sweep(
    events: tuple[np.ndarray, np.ndarray],
    log: tuple[np.ndarray, np.ndarray, np.ndarray],
    queries: tuple[np.ndarray, np.ndarray],
    asked: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    program: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """Reads each entity's state at each of its queries. Both come from `group`, in time order.

    `log` is the events' times, values and meetings. `asked` is each query's time and own row, then the values and
    meetings of those rows.
    """
    (bounds, rows), (query_bounds, places) = events, queries
    (times, values, meetings), (at, own, own_values, own_meetings) = log, asked
    rates, terms, reads, priors = program
    state, kept = empty_state(len(terms), len(rates) + 2), np.empty(len(rates) + 2)
    for entity in range(len(query_bounds) - 1):
        if query_bounds[entity] == query_bounds[entity + 1]:
            continue
        _clear(state, len(terms))
        start = np.int64(bounds[entity])
        for query in range(query_bounds[entity], query_bounds[entity + 1]):
            place, coming = places[query], places[min(query + _AHEAD, len(places) - 1)]
            prefetch(at, coming)
            prefetch(own, places[min(query + 2 * _AHEAD, len(places) - 1)])
            prefetch(own_values, own[coming] * own_values.shape[1])
            prefetch(own_meetings, own[coming] * own_meetings.shape[1])
            for column in range(reads[0, 1], reads[-1, 1] + LANES, LANES):
                prefetch(out, coming * out.shape[1] + min(column, reads[-1, 1]))
            stop = np.int64(bounds[entity + 1])
            start = advance(state, rows, start, stop, at[place], times, values, meetings, rates, terms)
            read(state, at[place], own[place], own_values, own_meetings, rates, terms, reads, priors, kept, out, place)


@kernel
def resume(
    state: np.ndarray,
    rows: np.ndarray,
    log: tuple[np.ndarray, np.ndarray, np.ndarray],
    time: float,
    own_values: np.ndarray,
    own_meetings: np.ndarray,
    program: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """`sweep` for one query, from a state that has taken in the entity's events before `rows` and stays as it is."""
    (times, values, meetings), (rates, terms, reads, priors) = log, program
    state, first = state.copy(), np.int32(0)
    advance(state, rows, np.int64(0), len(rows), time, times, values, meetings, rates, terms)
    read(
        state, time, first, own_values, own_meetings, rates, terms, reads, priors, np.empty(len(rates) + 2), out, first
    )
