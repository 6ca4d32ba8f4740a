"""How long a prepared folder takes to open. `make FOLDER` writes the networks, and `time FOLDER` opens them."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

import kinwise as kw

LINKS = 10**7
NETWORKS = {"plain": 10**6, "weighted-and-dated": 10**6, "many-nodes": 10**7}
OPEN = """
import sys, time
started = time.perf_counter()
from kinwise.network import Network
imported = time.perf_counter()
Network(sys.argv[1]).summary()
print(imported - started, time.perf_counter() - imported)
"""


def make(folder, name, nodes):
    random = np.random.default_rng(0)
    table = pl.DataFrame({"id": np.arange(nodes), "label": random.integers(0, 35, nodes)})
    table = table.select(pl.col("id").cast(pl.String), pl.when(pl.col("label") < 7).then("label"))
    links = pl.DataFrame(random.integers(0, nodes, (LINKS, 2)), ["source", "target"]).cast(pl.String)
    if name == "weighted-and-dated":
        links = links.with_columns(weight=random.random(LINKS), time=random.uniform(1.6e9, 1.7e9, LINKS))
    kw.Network(table, links).prepare(folder / name)


def time(folder, name, nodes):
    runs = [subprocess.check_output([sys.executable, "-c", OPEN, folder / name]).split() for _ in range(5)]
    imports, opening = np.median(np.array(runs, float), axis=0)
    size = sum(file.stat().st_size for file in (folder / name).iterdir()) / 2**20
    print(f"{name}: {nodes:,} nodes, {size:.0f} MB, opened and summarised in {opening:.2f} s, imports {imports:.2f} s")


if __name__ == "__main__":
    step, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir(exist_ok=True)
    for name, nodes in NETWORKS.items():
        {"make": make, "time": time}[step](folder, name, nodes)
