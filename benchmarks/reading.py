"""Processor time to read and check the same links in each format, as a multiple of polars' time for the plain CSV.

python benchmarks/reading.py [LINKS]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from kinwise import tables

# Formats that are held in memory get this share of the links.
SMALL_SHARE = 50


def write_files(folder: Path, size: int) -> None:
    random = np.random.default_rng(0)
    ends = {end: random.integers(0, size // 10, size) for end in ("source", "target")}
    links = pl.DataFrame(ends).with_columns(weight=random.random(size).round(3))
    dated = links.with_columns(time=pl.from_epoch(pl.lit(random.integers(16e8, 17e8, size))))
    texts = {
        "plain.csv": links.write_csv(),
        "quoted.csv": links.write_csv(quote_style="always"),
        "windows.csv": links.write_csv(line_terminator="\r\n"),
        "excel.csv": links.write_csv(separator=";", decimal_comma=True, line_terminator=";;\r\n"),
        "spaces.txt": links.write_csv(separator=" ", include_header=False),
        "aligned.txt": links.write_csv().replace(",", "   "),
        "comments.csv": links.write_csv().replace("99,0.5\n", "99,0.5\n# note\n") + "# end\n",
        "padded-quotes.csv": links.write_csv(quote_style="always").replace(",", ", "),
        "line-breaks.csv": links.with_columns(note=pl.lit("two\nlines")).write_csv(),
        "iso-dates.csv": dated.write_csv(datetime_format="%Y-%m-%d %H:%M:%S"),
        "us-dates.csv": dated.write_csv(datetime_format="%m/%d/%Y %I:%M %p"),
        "members.csv": links.select(id="source", entity="target").write_csv(),
        "nodes.csv": links.select(id=pl.int_range(size), label=pl.format("class {}", pl.col("source") % 5)).write_csv(),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, newline="")
    links.write_parquet(folder / "links.parquet")
    few = links.head(size // SMALL_SHARE)
    tables.write_table(few, folder / "small.xlsx")
    nodes = pl.concat([few["source"], few["target"]]).unique().to_frame("id")
    for suffix in ("graphml", "gexf"):
        tables.write_graph(nodes, few, True, folder / f"small.{suffix}")


def read(path: Path) -> None:
    settings = tables.Columns(), tables.ReadOptions()
    source = tables.read_graph(path, *settings).links if tables.is_graph_file(path) else path
    reader = {"nodes": tables.read_nodes, "members": tables.read_memberships}.get(path.stem, tables.read_links)
    for _ in reader(source, *settings).batches():
        pass


def least_time(job: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def main(size: int = 500_000) -> None:
    with tempfile.TemporaryDirectory() as name:
        write_files(folder := Path(name), size)
        unit = least_time(partial(pl.read_csv, folder / "plain.csv", infer_schema=False))
        for path in sorted(folder.iterdir()):
            seconds = least_time(partial(read, path))
            print(f"{path.name:20} {seconds:7.3f} s {seconds / unit:7.1f}x")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
