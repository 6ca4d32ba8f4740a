"""Save a small file of each registered model that has none yet, with the probabilities that it gives.

usage: python scripts/save_fixtures.py [MODEL ...]
Files that exist are left alone: every later version must open them.
"""

import sys
from pathlib import Path

import kinwise as kw
from kinwise.models.registry import MODELS, make_model

FOLDER = Path(__file__).resolve().parents[1] / "tests" / "fixtures" / "models"


def main(names):
    network = kw.Network(FOLDER / "network" / "nodes.csv", FOLDER / "network" / "links.csv")
    for name in names:
        if not (path := FOLDER / f"{name}.kinwise").exists():
            model = make_model(name).fit(network)
            model.predict(network).write(path.with_suffix(".csv"))
            model.save(path)
            print(f"Wrote {path.name}, {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    main(sys.argv[1:] or MODELS)
