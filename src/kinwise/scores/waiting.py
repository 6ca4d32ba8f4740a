"""What it says of a dated row that its label has not come yet."""

import numpy as np

from kinwise.network import Network


def waiting_odds(network: Network, outcomes: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """What each row's wait adds to the log-odds that it had on arrival, where one class is reported sooner.

    This is the log-ratio of the two classes' survival functions at the row's age, as the settled labels show them.
    """
    database, times, known_at = network.database, network.nodes.times, network.nodes.label_times
    if database is None or database.score_at != "arrival" or times is None or known_at is None:
        return np.zeros(len(nodes))
    lags = [np.sort((known_at - times)[network.settled & (outcomes == outcome)]) for outcome in (1, 0)]
    if not all(map(len, lags)):
        return np.zeros(len(nodes))
    age = database.now - times[nodes]
    waiting = [(len(lag) - lag.searchsorted(age, "right") + 0.5) / (len(lag) + 0.5) for lag in lags]
    # A row that is overdue, or later than all the labelled ones, may simply be outside the labelling.
    is_awaited = (age < max(map(np.median, lags))) & (times[nodes] <= times[network.labels.known].max())
    return np.where(is_awaited, np.log(waiting[0] / waiting[1]), 0)
