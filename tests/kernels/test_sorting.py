import numpy as np
import pytest

from kinwise.kernels.sorting import ascending

random = np.random.default_rng(0)
SIZE = 70_000  # more than two slices
CASES = {
    "hashes": random.integers(2**64, size=SIZE, dtype=np.uint64),
    "hashes that differ only in their last bits": random.integers(2**20, size=SIZE, dtype=np.uint64),
    "times with ties": 1.7e9 + random.integers(5000, size=SIZE),
    "instants apart": np.where(random.random(SIZE) < 0.5, 1.7e9, np.nextafter(1.7e9, 0))
    + random.integers(99, size=SIZE),
    "one far off": np.r_[random.normal(size=SIZE), 1e300],
    "never and always": random.choice([-np.inf, np.inf, np.nan, -7.0, 3.0], SIZE),
    "one finite value": random.choice([-np.inf, np.inf, 9.0], 50),
    "none finite": np.array([np.inf, -np.inf, np.inf]),
    "empty": np.empty(0),
}


@pytest.mark.parametrize("name", CASES)
def test_the_order_is_that_of_a_stable_argsort(name):
    np.testing.assert_array_equal(ascending(CASES[name]), CASES[name].argsort(kind="stable"))
