"""One sweep of Gibbs sampling, a node at a time."""

import numpy as np

from kinwise.kernels.jit import kernel

# Less weight than this is what rounding leaves when a node is taken out of its entities' counts.
NO_WEIGHT = 1e-12


@kernel
def gibbs_sweep(
    nodes: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    is_membership: np.ndarray,
    effects: np.ndarray,
    intercept: np.ndarray,
    luck: np.ndarray,
    state: np.ndarray,
    members: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Redraw `state` for each of `nodes` in turn, and add the probabilities that it was drawn from to `totals`.

    Row `r * len(nodes) + i` of the matrix holds the links of `nodes[i]` in relation `r`. A membership's columns are
    rows of `members`, each entity's weight in each class, which is kept up to date. `effects[r, a]` is added to the
    scores in proportion to class `a`'s share of those neighbours.
    """
    classes = len(intercept)
    tally, scores = np.empty(classes), np.empty(classes)
    for i in range(len(nodes)):
        old = state[nodes[i]]
        for c in range(classes):
            scores[c] = intercept[c]
        for relation in range(len(is_membership)):
            row = relation * len(nodes) + i
            tally[:] = 0.0
            for link in range(indptr[row], indptr[row + 1]):
                column, weight = np.uint64(indices[np.uint64(link)]), np.float64(weights[np.uint64(link)])
                if is_membership[relation]:
                    for c in range(classes):
                        tally[c] += weight * (members[column, c] - weight * (c == old))
                else:
                    tally[np.uint64(state[column])] += weight
            total = tally.sum()
            for a in range(classes):
                if total > NO_WEIGHT and tally[a] > 0:
                    share = tally[a] / total
                    for c in range(classes):
                        scores[c] += share * effects[relation, a, c]

        top, mass = scores[0], 0.0
        for c in range(classes):
            top = max(top, scores[c])
        for c in range(classes):
            scores[c] = np.exp(scores[c] - top)
            mass += scores[c]
        new, below = 0, 0.0
        for c in range(classes):
            totals[i, c] += scores[c] / mass
            if below <= luck[i]:
                new = c
            below += scores[c] / mass

        state[nodes[i]] = new
        for relation in range(len(is_membership)):
            if is_membership[relation] and new != old:
                row = relation * len(nodes) + i
                for link in range(indptr[row], indptr[row + 1]):
                    members[indices[link], old] -= weights[link]
                    members[indices[link], new] += weights[link]
