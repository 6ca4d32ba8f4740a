import numpy as np
import pytest

from kinwise.kernels.solve import conjugate_gradients


def system(size, dtype=np.float64):
    rng = np.random.default_rng(0)
    root = rng.normal(size=(size, size))
    matrix = root @ root.T / size + np.diag(rng.uniform(0.5, 20, size))
    return matrix.astype(dtype), (rng.normal(size=(size, 3)) * [1, 0, 1000]).astype(dtype)


@pytest.mark.parametrize("size", [1, 5, 64, 150])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-6), (np.float64, 1e-12)])
def test_matches_a_direct_solve_in_every_column(size, dtype, tolerance):
    matrix, b = system(size, dtype)
    x, converged = conjugate_gradients(matrix.__matmul__, b, steps=200, tolerance=tolerance)
    assert converged and x.dtype == dtype
    errors = np.abs(x - np.linalg.solve(matrix.astype(float), b)).max(axis=0)
    assert (errors <= 100 * tolerance * np.abs(b).max(axis=0)).all()


def test_too_few_steps_are_reported():
    matrix, b = system(150)
    assert not conjugate_gradients(matrix.__matmul__, b, steps=14, tolerance=1e-6)[1]


def test_spare_steps_do_no_harm_and_b_is_left_alone():
    scale = np.random.default_rng(1).uniform(1, 3, (70_001, 1)).astype(np.float32)
    b = np.asfortranarray(np.ones((70_001, 2), np.float32))
    x, _ = conjugate_gradients(lambda v: scale * v, b, steps=500)
    np.testing.assert_allclose(x * scale, 1, rtol=1e-5)
    assert (b == 1).all()
