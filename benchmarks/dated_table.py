"""A dated table from file to scores, beside LightGBM on the features that a data scientist would write for it.

usage: python -m benchmarks.dated_table [--orders 100000 1000000] [--hub 0.33] [--keep FOLDER] [--no-peer]
       python -m benchmarks.dated_table --schema FILE --from DATE
Both learn from the rows that had settled before the last tenth of the period, and score that tenth as on arrival.
With several sizes, each one's time is also given against the first's.
"""

import argparse
import tempfile
import tomllib
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.suite.measuring import isolated, run_kinwise, run_python, speedup

DAY = 86_400
WINDOWS = (3_600, DAY, 7 * DAY, 30 * DAY, np.inf)
PLACEHOLDERS = ["guest@shop.example", "noemail@shop.com", "unknown", "0.0.0.0"]  # only the peer is told them
MOST_AT_ONCE = 2_500_000  # orders; drawing this many takes under 2 GB
HUB = "i1"  # the ip of `--hub`
LAST_TENTH = datetime(2024, 11, 24)  # of the generator's year


def section_of(schema):
    section = next(iter(tomllib.loads(Path(schema).read_text()).values()))
    return section, Path(schema).parent / section["file"]


def trailing_sums(ids, times, asked_ids, asked_times, values):
    """For each window: how many events each asked id had in it, and the sum of each column of `values`."""
    span = int(max(times.max(), asked_times.max())) + 1
    order, by_query = np.argsort(ids * span + times), np.argsort(asked_ids * span + asked_times)
    stamps, totals = (ids * span + times)[order], np.zeros((len(order) + 1, values.shape[1] + 1))
    np.cumsum(np.c_[np.ones(len(order)), values[order]], axis=0, out=totals[1:])

    def place(moments):
        found = np.empty(len(moments), int)
        found[by_query] = stamps.searchsorted((asked_ids * span + moments)[by_query])
        return found

    stop, starts = place(asked_times), [place(np.maximum(asked_times - w, 0).astype(int)) for w in WINDOWS]
    latest = np.where(stop > starts[-1], asked_times - stamps[stop - 1] % span, np.nan)
    return [totals[stop] - totals[start] for start in starts], latest


def usual_features(rows, section, times, known_at, labels):
    """Per id: counts, means, new partners and label rates over several windows, and the time since its last row."""
    own = rows.select(section["attributes"])
    own = own.to_dummies(pl.selectors.string()).cast(pl.Float64).fill_null(0).to_numpy()
    ids = {
        name: (rows[name].cast(pl.String).replace(PLACEHOLDERS, None).rank("dense").fill_null(0).to_numpy().astype(int))
        for name in section["shared"]
    }
    known = ~np.isnan(labels)
    yield np.c_[own, times // 3_600 % 24, times // DAY % 7]
    for name, codes in ids.items():
        others = [pl.DataFrame({"a": codes, "b": theirs}) for other, theirs in ids.items() if other != name]
        firsts = [
            pair.select(pl.struct("a", "b").is_first_distinct() & (pl.col("b") > 0)).to_numpy() for pair in others
        ]
        windows, latest = trailing_sums(codes, times, codes, times, np.hstack([own, *firsts]))
        rates, _ = trailing_sums(codes[known], known_at[known], codes, times, labels[known, None])
        ever = windows[-1]
        found = [
            latest,
            own[:, 0] * ever[:, 0] / ever[:, 1],
            ever[:, 1 + own.shape[1] :] + np.hstack([own[:, :0], *firsts]),
        ]
        found += [part for sums in (*windows, *rates) for part in (sums[:, 0], sums[:, 1:] / sums[:, :1])]
        yield np.where(codes[:, None] > 0, np.column_stack(found), np.nan)


def stacked(parts):
    """`np.hstack` that lets go of each part, since five million rows would not fit twice."""
    x = np.empty((len(parts[0]), sum(part.shape[1] for part in parts)), np.float32, "F")
    stop = x.shape[1]
    while parts:
        part = parts.pop()
        x[:, stop - part.shape[1] : stop] = part
        stop -= part.shape[1]
    return x


def peer(schema, start, output):
    import lightgbm

    section, file = section_of(schema)
    rows = pl.read_parquet(file).sort(section["time"])
    time = pl.col(section["time"])
    settles = time.dt.offset_by(section["label_delay"])
    known_at = pl.coalesce(section["label_time"], settles) if "label_time" in section else settles
    moments = rows.select(a=time, b=known_at, c=settles, d=pl.lit(datetime.fromisoformat(start)))
    moments = moments.select(pl.all().dt.epoch("s")).to_numpy()
    times, known_at, settles, start = (moments - moments[0, 0] // DAY * DAY).T
    labels = rows[section["label"]].cast(pl.Float64).to_numpy()
    train, scored = ~np.isnan(labels) & (settles < start), times >= start
    with np.errstate(all="ignore"):
        parts = (part.astype(np.float32) for part in usual_features(rows, section, times, known_at, labels))
        learned, asked = map(list, zip(*((part[train], part[scored]) for part in parts), strict=True))
    model = lightgbm.LGBMClassifier(
        n_estimators=300, learning_rate=0.03, colsample_bytree=0.5, reg_lambda=10, verbose=-1
    )
    chances = model.fit(stacked(learned), labels[train]).predict_proba(stacked(asked))[:, 1]
    rows.filter(scored).select(id=section["id"], p_1=chances).write_parquet(output)


def draw(folder, orders, hub):
    """Writes the table, and the true labels of its last tenth. A large one is several shops' orders, drawn in turn."""
    import pyarrow.parquet as pq

    from kinwise.schema.sections import as_toml
    from kinwise.synthetic.orders import SECTION, SHARED, generate_orders

    folder.mkdir(parents=True, exist_ok=True)
    shops, writer, truths = -(-orders // MOST_AT_ONCE), None, []
    for shop in range(shops):
        drawn = generate_orders((orders + shop) // shops, hub=hub, seed=shop)
        rows = drawn.orders.with_columns(
            pl.when(pl.col(name).is_in([*PLACEHOLDERS, HUB]) | (shops == 1))
            .then(name)
            .otherwise(pl.col(name) + f"-{shop}")
            for name in ("order_id", *SHARED)
        )
        truths.append(rows.select(id="order_id", label=drawn.truth["label"]).filter(rows["ts"] >= LAST_TENTH))
        table = rows.to_arrow()
        writer = writer or pq.ParquetWriter(folder / "orders.parquet", table.schema, compression="zstd")
        writer.write_table(table, row_group_size=1 << 18)
    writer.close()
    pl.concat(truths).write_parquet(folder / "true.parquet")
    (folder / "schema.toml").write_text(as_toml({"orders": {"file": "orders.parquet", **SECTION}}))  # last: it is whole


def compare(schema, start, truth, output, with_peer):
    from sklearn.metrics import average_precision_score

    def scored(run):
        rows = pl.read_parquet(output).join(truth.drop_nulls(), "id")
        return run._replace(accuracy=average_precision_score(rows["label"].cast(pl.Int8), rows["p_1"]))

    ours = scored(run_kinwise("classify", schema, "--replay-from", start, "-o", output))
    print(f"  kinwise   {ours} average precision", flush=True)
    if with_peer:
        call = f"from benchmarks.dated_table import peer; peer({str(schema)!r}, {start!r}, {str(output)!r})"
        theirs = scored(run_python("-c", call))
        print(f"  LightGBM  {theirs} average precision; {speedup(ours, theirs)} the time", flush=True)
    return ours


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--orders", type=int, nargs="+", default=[100_000])
    parser.add_argument("--hub", type=float, default=0.0, help="the share of the rows that one ip has")
    parser.add_argument("--keep", type=Path, help="a folder for the generated tables, which later runs use again")
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--schema", type=Path, help="of one Parquet table with labels 0 and 1, in place of orders")
    parser.add_argument("--from", dest="start", help="the first date to score, with --schema")
    args, runs = parser.parse_args(), []

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if args.schema:
            section, file = section_of(args.schema)
            truth = pl.read_parquet(file).select(id=section["id"], label=section["label"])
            compare(args.schema, args.start, truth, folder / "scores.parquet", not args.no_peer)
        for orders in [] if args.schema else args.orders:
            print(f"{orders:,} orders")
            schema = (args.keep or folder) / f"orders-{orders}-hub-{args.hub:g}" / "schema.toml"
            if not schema.exists():
                isolated(draw, schema.parent, orders, args.hub)
            truth = pl.read_parquet(schema.with_name("true.parquet"))
            runs.append(compare(schema, str(LAST_TENTH.date()), truth, folder / "scores.parquet", not args.no_peer))
            if len(runs) > 1:
                print(f"  {orders / args.orders[0]:g}× the rows took {speedup(runs[0], runs[-1])} the time")


if __name__ == "__main__":
    from benchmarks.dated_table import main as run  # so that a fresh process can import `draw`

    run()
