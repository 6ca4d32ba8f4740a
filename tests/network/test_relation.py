import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from helpers import dense, sketch
from scipy.sparse.csgraph import connected_components

import kinwise as kw
from kinwise.graph import blocks
from kinwise.graph.components import components


@pytest.fixture(autouse=True)
def many_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "LINKS_PER_BLOCK", 37)


def random_links(seed, nodes=60, links=300, weighted=True, directed=False):
    """A network, and the matrix that SciPy makes of the same rows."""
    rng = np.random.default_rng(seed)
    source, target = rng.integers(nodes, size=(2, links))
    weight = rng.random(links) + 0.1
    table = pl.DataFrame({"source": source, "target": target, **({"weight": weight} if weighted else {})})
    network = kw.Network(pl.DataFrame({"id": range(nodes)}), table, directed=directed)
    matrix = sp.coo_array((weight, (source, target)), (nodes, nodes)).toarray()
    np.fill_diagonal(matrix, 0)
    matrix = matrix if directed else matrix + matrix.T
    matrix = matrix / matrix[matrix > 0].mean() if weighted else (matrix > 0).astype(float)
    order = network.ids.to_numpy()
    return network, matrix[np.ix_(order, order)]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("width", [1, 2, 3, 7, 8, 9, 15, 16, 17, 32, 50])
def test_sum_is_the_matrix_product(weighted, directed, width):
    network, matrix = random_links(width, weighted=weighted, directed=directed)
    x = np.random.default_rng(0).normal(size=(60, width)).astype(np.float32)
    relation = network.relations[0]
    np.testing.assert_allclose(relation.sum(x), matrix @ x, atol=1e-4)
    np.testing.assert_allclose(relation.back.sum(x), matrix.T @ x, atol=1e-4)


def test_counts_degrees_and_parts_agree_with_the_matrix():
    network, matrix = random_links(0)
    relation, rng = network.relations[0], np.random.default_rng(1)
    codes, rows = rng.integers(-1, 3, 60), np.array([0, 7, 8, 31, 59])
    np.testing.assert_allclose(relation.count(codes, 3), matrix @ (codes[:, None] == np.arange(3)), atol=1e-5)
    np.testing.assert_allclose(relation.strength, matrix.sum(1), rtol=1e-6)
    np.testing.assert_array_equal(relation.degree, (matrix > 0).sum(1))
    np.testing.assert_array_equal(dense(relation.plain), matrix > 0)
    np.testing.assert_allclose(dense(relation.only(rows)), matrix[rows], rtol=1e-6)
    block = relation.rows(rows)
    taken = sp.csr_array((block.weights, block.indices, block.indptr), (5, 60))
    np.testing.assert_allclose(taken.toarray(), matrix[rows], rtol=1e-6)


def test_co_members_equal_the_projection_that_is_never_built():
    rng = np.random.default_rng(0)
    network = kw.Network(
        memberships=pl.DataFrame({"id": rng.integers(30, size=90), "entity": rng.integers(9, size=90)})
    )
    incidence = dense(network.relations[0])
    pairs = incidence @ incidence.T
    np.fill_diagonal(pairs, 0)
    np.testing.assert_allclose(network.neighbour_sum(np.eye(len(network))), pairs)
    whole = dense(network.links.whole)
    np.testing.assert_array_equal(whole[: len(network), len(network) :], incidence)
    np.testing.assert_array_equal(whole, whole.T)


@pytest.mark.parametrize("seed", range(5))
def test_components_agree_with_scipy(seed):
    network, matrix = random_links(seed, nodes=200, links=110)
    ours, theirs = components(network.links.whole), connected_components(matrix)[1]
    np.testing.assert_array_equal(ours[:, None] == ours, theirs[:, None] == theirs)
    np.testing.assert_array_equal(
        components(network.links.whole, np.array([3, 50])) == 0, np.isin(theirs, theirs[[3, 50]])
    )


def test_a_label_is_reached_along_a_long_path_and_against_directions():
    network = sketch(" ".join(f"{i}>{i + 1}" for i in range(2000)) + " 2000=A x>y")
    assert set(network.ids.filter(~network.reaches_a_label)) == {"x", "y"}


def total_of_sums(seed):
    network, _ = random_links(seed)
    return float(network.relations[0].sum(np.arange(60, dtype=np.float32)).sum())


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_kernels_run_from_several_threads_and_in_forked_children():
    expected = [total_of_sums(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total_of_sums, range(4))) == expected
    relation = random_links(0)[0].relations[0]
    context = multiprocessing.get_context("fork")
    answers = context.SimpleQueue()
    child = context.Process(target=lambda: answers.put(float(relation.sum(np.arange(60, dtype=np.float32)).sum())))
    child.start()
    child.join(600)  # only a hang waits this long
    child.kill()
    assert child.exitcode == 0 and answers.get() == expected[0]
