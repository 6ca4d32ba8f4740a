"""The sweep of `kernels.history` for one entity whose events come in pieces."""

import numpy as np

from kinwise.kernels.history import advance, read
from kinwise.kernels.jit import kernel


@kernel
def sweep_piece(
    state: np.ndarray,
    rows: np.ndarray,
    log: tuple[np.ndarray, np.ndarray, np.ndarray],
    asked: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    program: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """As `sweep`, with the queries in time order. `state` holds the earlier pieces, and then takes in this one."""
    (times, values, meetings), (at, own, own_values, own_meetings) = log, asked
    rates, terms, reads, priors = program
    start, stop, kept = np.int64(0), np.int64(len(rows)), np.empty(len(rates) + 2)
    for query in range(len(at)):
        start = advance(state, rows, start, stop, at[query], times, values, meetings, rates, terms)
        read(
            state,
            at[query],
            own[query],
            own_values,
            own_meetings,
            rates,
            terms,
            reads,
            priors,
            kept,
            out,
            np.int32(query),
        )
    advance(state, rows, start, stop, np.inf, times, values, meetings, rates, terms)
