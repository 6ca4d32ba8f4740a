"""Target leakage: columns that were filled in after the label was known, and so predict it too well by themselves."""

import numpy as np
import polars as pl

# Shares of the label's variance that one column explains on held-out rows. The best honest column of nine real and
# simulated tasks explains 0.32, and a chargeback date that a third of the frauds lack, 0.66.
TOO_MUCH = 0.55
TOO_MUCH_OF_A_NUMBER = 0.95
TOO_MUCH_IF_NAMED = 0.05
TELLING_WORDS = {
    *("chargeback", "charged", "dispute", "disputed", "refund", "refunded", "banned", "blocked", "blacklisted"),
    *("reviewed", "review", "investigated", "outcome", "verdict", "label", "cancelled", "canceled", "closed"),
}
BINS, FEWEST_CASES, MOST_CLASSES = 32, 5, 20


class Labelled:
    """The labels of a sample, as columns to explain: one for each common class, or the ranks of a number."""

    def __init__(self, labels: pl.Series, is_number: bool) -> None:
        self.known, self._is_number = labels.is_not_null().to_numpy(), is_number
        labels = labels.drop_nulls()
        if is_number:
            self._columns = [labels.rank().to_numpy()]
            return
        labels = labels.list.join("|") if labels.dtype == pl.List else labels
        counts = labels.alias("class").value_counts(sort=True).head(MOST_CLASSES).iter_rows()
        common = [name for name, count in counts if FEWEST_CASES <= count <= len(labels) - FEWEST_CASES]
        self._columns = [(labels == name).to_numpy().astype(float) for name in common]

    def explained(self, values: pl.Series) -> float:
        """Leave-one-out R² of the mean label of a row's bin, averaged over the classes."""
        if not self._columns:
            return 0.0
        bins = _bins(values.filter(self.known))
        others = np.bincount(bins)[bins] - 1
        shares = []
        for truth in self._columns:
            estimate = (np.bincount(bins, truth)[bins] - truth + 0.1 * truth.mean()) / (others + 0.1)
            shares.append(1 - np.mean((truth - estimate) ** 2) / (truth.var() or np.inf))
        return float(np.mean(shares)) if all(truth.var() for truth in self._columns) else 0.0

    def gives_away(self, values: pl.Series, is_named: bool, only_presence: bool = False) -> str | None:
        """The reason, if these values of the sample's rows seem to. An id may rightly predict the label."""
        most = TOO_MUCH_OF_A_NUMBER if self._is_number else TOO_MUCH_IF_NAMED if is_named else TOO_MUCH
        if (share := self.explained(values.is_null())) >= most:
            return f"whether it is filled in explains {share:.0%} of the label"
        if not only_presence and (share := self.explained(values)) >= most:
            return f"it alone explains {share:.0%} of the label"
        return None


def _bins(values: pl.Series) -> np.ndarray:
    """A bin for each category, or quantile bins that narrow towards both ends, where a rare class would lie."""
    if values.dtype.is_float() and values.n_unique() > BINS:
        tail = 0.5 ** np.arange(5.5, 13, 0.5)
        edges = np.quantile(values.drop_nulls().to_numpy(), [*tail, *np.linspace(0, 1, BINS + 1), *(1 - tail)])
        return np.unique(edges).searchsorted(values.to_numpy())
    return values.cast(pl.String).rank("dense").fill_null(0).to_numpy().astype(np.int64)
