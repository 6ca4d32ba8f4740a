"""A stable `argsort` for long arrays, which reads memory in order."""

import numpy as np

from kinwise.kernels.threads import over_rows


def ascending(values: np.ndarray) -> np.ndarray:
    """The int32 rows in the order of their values, which are 64-bit hashes or floats. NaN comes last.

    Each row's number is packed under its value's leading bits, since a plain sort is several times faster than one
    that follows indices. The few rows that those bits do not tell apart are put right afterwards.
    """
    packed, bits = np.empty(len(values), np.uint64), max(len(values), 1 << 12).bit_length()
    if values.dtype.kind == "f":
        finite = np.isfinite(values)
        low, high = values.min(where=finite, initial=np.inf), values.max(where=finite, initial=-np.inf)
        low, span = (low, high - low) if low < high else (0.0, 1.0)

    def pack(rows: slice) -> None:
        if values.dtype.kind == "f":  # infinite values land beyond the ends, and NaN beyond them
            share = np.fmin(np.clip((values[rows] - low) / span + 1, 0, 3), 3.5)
            leading = (share * 2.0 ** (62 - bits)).astype(np.uint64)
        else:
            leading = values[rows] >> np.uint64(bits)
        packed[rows] = leading << np.uint64(bits) | np.arange(rows.start, rows.stop, dtype=np.uint64)

    def unpack(rows: slice) -> np.ndarray:
        """Gives the leading bits of the rows that are out of order."""
        part = packed[rows.start : rows.stop + 1]
        found = (part & np.uint64((1 << bits) - 1)).astype(np.int32)
        order[rows] = found[: rows.stop - rows.start]
        tied = np.flatnonzero(part[1:] ^ part[:-1] < np.uint64(1 << bits))
        return part[tied[values[found[tied + 1]] < values[found[tied]]]] >> np.uint64(bits)

    over_rows(pack, len(values))
    packed.sort()
    order = np.empty(len(values), np.int32)
    muddled = np.unique(np.concatenate([packed[:0], *over_rows(unpack, len(values))])) << np.uint64(bits)
    starts, stops = packed.searchsorted(muddled), packed.searchsorted(muddled | np.uint64((1 << bits) - 1), "right")
    sizes = stops - starts
    places = np.arange(sizes.sum()) + np.repeat(starts - np.cumsum(sizes) + sizes, sizes)
    order[places] = order[places][values[order[places]].argsort(kind="stable")]
    return order
