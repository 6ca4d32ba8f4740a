"""
Ten times the nodes and links, file to file: seconds, peak memory and accuracy. The target is at most 13 times the
time and 10 times the memory, in under 8 GB.
"""

from benchmarks.suite.measuring import verdict

COLUMNS = ("Model", "Base case", "Ten times the size", "Time", "Memory", "Target")


def rows(base):
    for model in ("auto", "shrinkage"):
        small, large = base.classified(model), base.sized(10 * base.nodes).classified(model)
        time, memory = large.seconds / small.seconds, large.peak / small.peak
        met = time <= 13 and memory <= 10 and large.peak < 8e9
        yield f"`{model}`", str(small), str(large), f"{time:.1f}×", f"{memory:.1f}×", verdict(met)
