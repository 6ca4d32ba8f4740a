"""python -m papers DATA_FOLDER OUT_FOLDER"""

import argparse
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import polars as pl

import kinwise as kw
from kinwise.tables import atomic_path, write_table
from papers import across, chains, latent_groups, page, shrinkage
from papers.data import Data
from papers.effort import FULL, QUICK, Effort

EXPERIMENTS: dict[str, Callable[[Data, Effort], pl.DataFrame]] = {
    "shrinkage-figure1": shrinkage.figure1,
    "shrinkage-figure2": shrinkage.figure2,
    **{f"shrinkage-figure3-{level}": partial(shrinkage.figure3, level) for level in shrinkage.VARIANCES},
    **{f"groups-figure2-{task}": partial(latent_groups.figure2, task) for task in latent_groups.TASKS},
    "groups-table1": latent_groups.table1,
    "chains-real": chains.on_real_networks,
    "chains-generated": chains.on_generated_networks,
    "across-twitch": across.twitch,
    "across-webkb": across.webkb,
}
MARK = "<!-- Everything below is written by `python -m papers`. -->\n\n"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m papers", description="Rerun both papers.")
    parser.add_argument("data", type=Path, help="the folder of public networks")
    parser.add_argument("out", type=Path, help="gets a CSV for each experiment, the figures and results.md")
    parser.add_argument("--only", nargs="*", metavar="NAME", help=f"run only these, or none: {', '.join(EXPERIMENTS)}")
    parser.add_argument("--page", type=Path, help="also replace the results in this Markdown page, and its figures")
    parser.add_argument("--quick", action="store_true", help="run a little of each, to check that it works")
    options = parser.parse_args(arguments)
    try:
        chosen = [name for given in options.only for name in _named(given)] if options.only is not None else EXPERIMENTS
        introduction = _introduction(options.page) if options.page else ""
        options.out.mkdir(parents=True, exist_ok=True)
        for name in chosen:
            print(f"Running {name}.", file=sys.stderr)
            with warnings.catch_warnings(action="ignore", category=kw.ConvergenceWarning):  # published chains are short
                table = EXPERIMENTS[name](Data(options.data), QUICK if options.quick else FULL)
            write_table(table, options.out / f"{name}.csv")
        if missing := [name for name in EXPERIMENTS if not (options.out / f"{name}.csv").exists()]:
            print(f"The results are written once these have run too: {', '.join(missing)}.", file=sys.stderr)
            return
        _write(options.out / "results.md", "", options.out)
        if options.page:
            _write(options.page, introduction, options.out)
    except (kw.InputError, OSError) as error:
        parser.exit(2, f"Error: {error}\n")


def _named(given: str) -> list[str]:
    """One experiment, or else all whose names start so."""
    if names := [given] if given in EXPERIMENTS else [name for name in EXPERIMENTS if name.startswith(given)]:
        return names
    raise kw.InputError(f"There is no experiment {given!r}. There are: {', '.join(EXPERIMENTS)}.")


def _introduction(path: Path) -> str:
    text, mark, _ = path.read_text("utf-8").partition(MARK.strip())
    if not mark:
        raise kw.InputError(f"{path} needs the line {MARK.strip()}")
    return text + MARK


def _write(path: Path, introduction: str, out: Path) -> None:
    def stored(prefix: str) -> pl.DataFrame:
        tables = (pl.read_csv(out / f"{name}.csv", infer_schema_length=None) for name in _named(prefix))
        return pl.concat(tables, how="vertical_relaxed")

    with atomic_path(path) as draft:
        draft.write_text(introduction + page.results(stored, path.parent), "utf-8")
    print(f"Wrote {path}.", file=sys.stderr)


if __name__ == "__main__":
    main()
