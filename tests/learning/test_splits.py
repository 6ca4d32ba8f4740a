import numpy as np

from kinwise.graph.labels import Labels
from kinwise.learning.splits import forward_split, held_out, k_fold

CODES = np.array([0] * 30 + [1] * 10 + [-1] * 10, np.int16)


def test_folds_share_out_every_class_and_hide_what_they_score():
    labels = Labels(CODES, 2)
    folds = k_fold(labels, np.arange(50, dtype=np.uint64), 5, 0)
    assert sorted(np.concatenate([fold.scored for fold in folds])) == list(range(40))
    for visible, scored in held_out(labels, folds):
        assert list(np.bincount(CODES[scored])) == [6, 2] and list(visible.counts) == [24, 8]
        assert not visible.rows(scored).any()


def test_a_forward_split_hides_labels_that_came_late():
    times = np.arange(50.0)
    scored, hidden = map(np.flatnonzero, forward_split(times, times + 5, 20, 30))
    assert list(scored) == list(range(20, 30)) and list(hidden) == list(range(15, 50))


def test_a_forward_split_as_of_its_end_scores_only_the_rows_that_still_wait():
    times = np.r_[np.nan, 1:50]
    scored, hidden = map(np.flatnonzero, forward_split(times, times + 5, 20, 30, as_of=30))
    assert list(scored) == list(range(25, 30)) and list(hidden) == list(range(25, 50))
