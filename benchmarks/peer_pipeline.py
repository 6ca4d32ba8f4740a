"""What a skilled user would write without kinwise: pandas, a SciPy matrix, and one peer's classifier.

usage: python -m benchmarks.peer_pipeline NODES LINKS_OR_MEMBERSHIPS OUTPUT diffusion|propagation|lightgbm|graphsage
Each classifier imports its own library, so that none pays for another's.
"""

import sys
import warnings

import numpy as np
import pandas as pd
import scipy.sparse as sp


def read(path):
    return pd.read_parquet(path) if str(path).endswith(".parquet") else pd.read_csv(path, engine="pyarrow")


def load(nodes_path, links_path):
    """The nodes table, a symmetric matrix whose first rows are its nodes, a label code per row, and the classes."""
    nodes, links = read(nodes_path), read(links_path)
    ends = [links["id"]] if "entity" in links else [links["source"], links["target"]]
    codes, ids = pd.factorize(pd.concat([nodes["id"], *ends], ignore_index=True))
    source, target, size = codes[len(nodes) :][: len(links)], codes[len(nodes) + len(links) :], len(ids)
    if "entity" in links:  # entities become further, unlabelled nodes
        entity, entities = pd.factorize(links["entity"])
        target, size = size + entity, size + len(entities)
    matrix = sp.csr_matrix((np.ones(len(source), np.float32), (source, target)), (size, size))
    known, classes = pd.factorize(nodes["label"])
    return nodes, matrix + matrix.T, np.r_[known, np.full(size - len(nodes), -1)], classes


def predictions(nodes, labels, classes, probabilities):
    unknown = np.flatnonzero(labels[: len(nodes)] < 0)
    table = pd.DataFrame(probabilities[unknown].astype(np.float32), columns=[f"p_{name}" for name in classes])
    table.insert(0, "predicted", classes[probabilities[unknown].argmax(axis=1)])
    table.insert(0, "id", nodes["id"].array[unknown])
    return table


def diffusion(_nodes, adjacency, labels):
    from sknetwork.classification import DiffusionClassifier

    return DiffusionClassifier().fit(adjacency, labels).predict_proba()


def propagation(_nodes, adjacency, labels):
    import torch
    from torch_geometric.nn.models import LabelPropagation

    known = torch.from_numpy(labels >= 0)
    return LabelPropagation(10, 0.9)(torch.from_numpy(labels.clip(0)), _as_torch(adjacency), known).numpy()


def lightgbm(nodes, adjacency, labels):
    """On each node's attributes and their means over one and two steps, until held-out labels stop gaining."""
    import lightgbm

    own, degree = _attributes(nodes), np.asarray(adjacency.sum(axis=1)).clip(1)
    near = adjacency @ own / degree
    x, (train, valid) = np.hstack([own, near, adjacency @ near / degree]), _split(labels)
    trees = lightgbm.train(
        {"objective": "multiclass", "num_class": labels.max() + 1, "feature_fraction": 0.5, "verbose": -1},
        lightgbm.Dataset(x[train], labels[train]),
        valid_sets=[lightgbm.Dataset(x[valid], labels[valid])],
        callbacks=[lightgbm.early_stopping(10, verbose=False)],
    )
    return trees.predict(x)


def graphsage(nodes, adjacency, labels):
    """Two layers on the whole graph, for up to 300 epochs, until held-out labels have not gained for 20."""
    import torch
    from torch.nn.functional import cross_entropy
    from torch_geometric.nn.models import GraphSAGE

    torch.manual_seed(0)
    x, y, graph = torch.tensor(_attributes(nodes)), torch.tensor(labels), _as_torch(adjacency)
    train, valid = _split(labels)
    model = GraphSAGE(x.shape[1], 64, 2, int(labels.max()) + 1, dropout=0.5)
    optimizer = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4)
    least_loss, best_epoch, best_logits = np.inf, 0, None
    for epoch in range(5, 301, 5):
        for _ in range(5):
            optimizer.zero_grad()
            cross_entropy(model.train()(x, graph)[train], y[train]).backward()
            optimizer.step()
        with torch.no_grad():
            logits = model.eval()(x, graph)
        if (loss := float(cross_entropy(logits[valid], y[valid]))) < least_loss - 1e-3:
            least_loss, best_epoch, best_logits = loss, epoch, logits
        elif epoch - best_epoch >= 20:
            break
    return best_logits.softmax(1).numpy()


def _attributes(nodes):
    return np.ascontiguousarray(nodes.drop(columns=["id", "label"]), np.float32)


def _split(labels):
    known = np.random.default_rng(0).permutation(np.flatnonzero(labels >= 0))
    return known[len(known) // 5 :], known[: len(known) // 5]


def _as_torch(matrix):
    import torch

    parts = torch.from_numpy(matrix.indptr).long(), torch.from_numpy(matrix.indices).long(), torch.tensor(matrix.data)
    with warnings.catch_warnings(action="ignore"):  # that sparse tensors are in beta
        return torch.sparse_csr_tensor(*parts, size=matrix.shape)


METHODS = {method.__name__: method for method in (diffusion, propagation, lightgbm, graphsage)}


def main(nodes_path, links_path, output, method):
    nodes, adjacency, labels, classes = load(nodes_path, links_path)
    table = predictions(nodes, labels, classes, METHODS[method](nodes, adjacency, labels))
    (table.to_parquet if output.endswith(".parquet") else table.to_csv)(output, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
