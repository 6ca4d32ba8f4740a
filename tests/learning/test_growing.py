import numpy as np
import pytest
import xgboost

from kinwise.graph.labels import Labels
from kinwise.learning.boosting import SETTINGS, Trees
from kinwise.learning.growing import Binned, Examples, Grower
from kinwise.learning.targets import fit_target

ROWS, NAMES = 3000, list("abcdef")
UNSAMPLED = SETTINGS | {"colsample_bytree": 1, "colsample_bynode": 1, "max_depth": 4, "eta": 0.3}


def table():
    """Few values a column, so that both growers have the same cuts to choose from."""
    random = np.random.default_rng(0)
    x = random.integers(12, size=(ROWS, len(NAMES))).astype(np.float32)
    y = np.sin(x[:, 0] / 2) + x[:, 1] * x[:, 2] / 50 + random.normal(0, 0.3, ROWS)
    x[:, 1:4][random.random((ROWS, 3)) < 0.2] = np.nan
    return x, (y + np.isnan(x[:, 3]))[:, None].astype(np.float32), random.uniform(0.5, 2, ROWS)


def grower(x, y, weights, settings, directions=(), rows=None):
    target = fit_target(Labels(np.zeros(len(x), np.int16), 1, "number", y))
    examples = Examples(Binned.of(x, np.arange(len(x)), settings["max_bin"]), y, weights, np.zeros(y.shape))
    return Grower(target, examples, np.arange(rows or len(x)), np.arange(x.shape[1]), directions, settings, 0)


@pytest.mark.parametrize(
    ("settings", "directions"),
    [({}, ()), ({"reg_alpha": 3, "min_child_weight": 60}, ()), ({"max_delta_step": 0.8}, (1, 1, -1, 0, 0, 0))],
)
def test_the_trees_are_those_that_xgboost_grows(settings, directions):
    x, y, weights = table()
    ours = grower(x, y, weights, UNSAMPLED | settings, directions).grow(8)
    theirs = UNSAMPLED | {"max_delta_step": 0, "base_score": 0, "nthread": 1} | settings
    theirs |= {"monotone_constraints": directions} if directions else {}
    booster = xgboost.train(theirs, rows := xgboost.DMatrix(x, y, weight=weights), 8)
    np.testing.assert_allclose(ours.margins[:, 0], booster.predict(rows), atol=1e-4)
    np.testing.assert_allclose(
        ours.forest(8, NAMES).contributions(x), booster.predict(rows, pred_contribs=True), atol=1e-4
    )


def test_saved_trees_say_of_unseen_rows_what_was_followed_while_growing():
    x, y, weights = table()
    x += np.random.default_rng(1).random(x.shape, np.float32)
    grown = grower(x, y, weights, SETTINGS | {"subsample": 0.7, "max_bin": 20}, rows=2000).grow(15)
    forest = grown.forest(15, NAMES)
    np.testing.assert_allclose(Trees(forest, np.zeros(1)).margins(x), grown.margins, atol=1e-5)
    np.testing.assert_allclose(forest.margins(x), grown.margins[:, 0], atol=1e-5)
    y[2000:] = 0
    again = grower(x, y, weights, SETTINGS | {"subsample": 0.7, "max_bin": 20}, rows=2000).grow(15)
    assert again.forest(15, NAMES).trees == forest.trees


def test_bins_are_equally_full_and_keep_missing_values_apart():
    x = np.c_[np.random.default_rng(2).lognormal(size=1000), np.full(1000, np.nan), np.arange(1000) == 7]
    binned = Binned.of(x, np.arange(1000), 10)
    assert [np.unique(bins, return_counts=True)[1].tolist() for bins in binned.bins] == [[100] * 10, [1000], [999, 1]]
    assert binned.widths.tolist() == [10, 1, 2] and binned.bins[1, 0] > 10
