"""A spatial network: points in a square, each linked to its nearest, with classes that form patches."""

import numpy as np
import polars as pl
from scipy.spatial import KDTree

NODES_PER_PATCH = 2_000
NOISE = 0.2  # the share of the nodes whose class is drawn at random


def nearest_links(rng, points, links):
    """Sources and targets. Most links are mutual, so each point takes further neighbours."""
    nodes = len(points)
    nearest = KDTree(points).query(points, 2 * links // nodes + 1)[1][:, 1:]
    ends = np.repeat(np.arange(nodes), nearest.shape[1]), nearest.ravel()
    pairs = np.unique(np.minimum(*ends) * nodes + np.maximum(*ends))
    return np.divmod(rng.permutation(pairs)[:links], nodes)


def write(folder, nodes, links, classes, shown, seed):
    """The same files as `kinwise generate` writes."""
    rng = np.random.default_rng(seed)
    points, patches = rng.random((nodes, 2)), rng.random((max(nodes // NODES_PER_PATCH, 2 * classes), 2))
    codes = KDTree(patches).query(points)[1] % classes
    codes = np.where(rng.random(nodes) < NOISE, rng.integers(classes, size=nodes), codes)
    source, target = nearest_links(rng, points, links)

    ids, labels = "n" + pl.Series(np.arange(nodes)).cast(pl.String), "c" + pl.Series(codes).cast(pl.String)
    truth, hidden = pl.DataFrame({"id": ids, "label": labels}), rng.permutation(nodes)[round(shown * nodes) :]
    folder.mkdir(parents=True, exist_ok=True)
    truth.with_columns(labels.clone().scatter(hidden, None).alias("label")).write_csv(folder / "nodes.csv")
    pl.DataFrame({"source": ids.gather(source), "target": ids.gather(target)}).write_csv(folder / "links.csv")
    truth.write_csv(folder / "truth.csv")
