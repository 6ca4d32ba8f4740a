import numpy as np
import pytest
from scipy.stats import betabinom

import kinwise as kw
from kinwise.learning.recalibration import beta_binomial_interval


@pytest.mark.parametrize(("trials", "a", "b"), [(200, 30, 70), (50, 40, 2), (10, 3, 3)])
def test_the_interval_is_the_beta_binomial_s(trials, a, b):
    assert beta_binomial_interval(trials, a / (a + b), betabinom.var(trials, a, b)) == betabinom.interval(
        0.9, trials, a, b
    )


@pytest.mark.parametrize("model", ["shrinkage", "wvrn"])
@pytest.mark.slow
def test_about_nine_in_ten_intervals_hold_the_truth(model):
    held, widths = [], []
    for seed in range(30):
        drawn = kw.generate(1000, types=[[0.95, 0.05]] * 3 + [[0.3, 0.7]], shown=0.3, seed=seed)
        queue = kw.queue(drawn.network(), "c1", 100, model=model)
        hits = (drawn.truth["label"][queue.table["id"]] == "c1").sum()
        held.append(queue.hits.low <= hits <= queue.hits.high)
        widths.append(queue.hits.high - queue.hits.low)
    assert np.mean(held) >= 0.8 and np.mean(widths) < 35


def test_without_a_second_class_no_hits_are_promised(ranking):
    assert kw.queue(ranking).figures()["hits_low"] is None
