"""Random numbers as hashes of seed and id, so that they do not depend on row order, class names or thread count."""

import numpy as np
import polars as pl

from kinwise.kernels.numbering import hash_texts


def mix(keys: np.ndarray, seed: int) -> np.ndarray:
    """Fresh 64-bit hashes of `keys` for this seed, by the finaliser of SplitMix64 (Steele, Lea and Flood 2014)."""
    mixed = keys + np.uint64((int(seed) + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def text_keys(values: pl.Series) -> np.ndarray:
    """A 64-bit hash of each value's text, which is the same in every process and release."""
    texts = values.cast(pl.String)
    keys = np.empty(len(texts), np.uint64)
    if len(texts):
        data = np.frombuffer(texts.str.join("").cast(pl.Binary).item(), np.uint8)
        hash_texts(data, np.cumsum(texts.str.len_bytes().to_numpy(), dtype=np.int64), keys)
    return mix(keys, -1)


def uniform(keys: np.ndarray, seed: int) -> np.ndarray:
    """A number in [0, 1) for each key."""
    return (mix(keys, seed) >> np.uint64(11)) * 2.0**-53
