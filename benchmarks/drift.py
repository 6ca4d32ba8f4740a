"""False alarms of drift over the weeks and days of dated tables, and whether broken feeds are named.

python -m benchmarks.drift [schema.toml ...]
"""

import sys

import numpy as np

import kinwise as kw
from kinwise.learning.drift import Profile, columns_of

DAY = 86_400


def alarms(network):
    """The profile is of the first half of the rows. Each later period is compared with it on its own."""
    times = network.nodes.times
    start = float(np.median(times))
    profile = Profile.of(network.until(start), network.classes)
    span = times.max() - start
    lengths = {"weeks": 7 * DAY, "days": DAY} if span < 400 * DAY else {"twentieths": span / 20}
    for name, length in lengths.items():
        ends = np.arange(start + length, times.max(), length)
        ends = ends[:: max(len(ends) // 30, 1)]
        found = [profile.drift(columns_of(network.until(end), end - length), None) for end in ends]
        yield f"{sum(map(bool, found))} of {len(found)} {name}", sorted({c for drift in found for c in drift.columns})
    columns = columns_of(network, times.max() - min(lengths.values()))
    broken = {
        name: column._replace(values=column.values * (100 if column.kind == "number" else np.nan))
        for name, column in columns.items()
    }
    missed = [name for name in broken if name not in profile.drift({name: broken[name]}, None).columns]
    yield f"{len(broken) - len(missed)} of {len(broken)} columns named once multiplied by 100 or emptied", missed


if __name__ == "__main__":
    for schema in sys.argv[1:]:
        print(schema)
        for figure, columns in alarms(kw.Network(schema)):
            print(f"  {figure} {columns or ''}")
