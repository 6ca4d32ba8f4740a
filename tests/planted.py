"""Networks with planted classes, as arrays: sources, targets, classes, and the nodes whose labels are shown."""

import numpy as np
import polars as pl

import kinwise as kw


def network_of(source, target, truth, shown, **columns):
    label = pl.Series(truth).scatter(np.setdiff1d(np.arange(len(truth)), shown), None)
    links = pl.DataFrame({"source": source, "target": target, **columns})
    return kw.Network(pl.DataFrame({"id": range(len(truth)), "label": label}), links)


def communities(rng, nodes, links, classes, size, inside, labels):
    group, source = np.arange(nodes) // size, rng.integers(nodes, size=links)
    near = group[source] * size + rng.integers(size, size=links)
    target = np.where(rng.random(links) < inside, near, rng.integers(nodes, size=links))
    return source, target, group % classes, rng.choice(nodes, labels, replace=False)


def grid(rng, height, width, patch, labels):
    at = np.arange(height * width).reshape(height, width)
    source, target = np.r_[at[:, :-1].ravel(), at[:-1].ravel()], np.r_[at[:, 1:].ravel(), at[1:].ravel()]
    return source, target, (at // width // patch + at % width // patch).ravel() % 3, rng.choice(at.size, labels, False)


def accuracy(prediction, truth):
    rows = prediction.to_polars()
    return (rows["predicted"].to_numpy() == truth[rows["id"]]).mean()
