"""Time and memory of reading a wide table, at two sizes and with one entity on a third of the rows.

usage: python benchmarks/reading_tables.py [ROWS] [--csv]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

WRITE = "import kinwise as kw; kw.generate_orders({rows}, hub={hub}, text_ids={text}).write({folder!r}, {suffix!r})"
READ = """
import resource, time, kinwise as kw
kw.generate_orders(100).network()
start = time.process_time()
kw.Network({schema!r}).summary()
print(time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
"""


def measure(rows, hub, suffix):
    """Processor seconds, and the peak bytes of the whole process."""
    with tempfile.TemporaryDirectory() as folder:
        write = WRITE.format(rows=rows, hub=hub, text=suffix == "csv", folder=folder, suffix=suffix)
        subprocess.run([sys.executable, "-c", write], check=True)
        read = READ.format(schema=str(Path(folder, "schema.toml")))
        return map(float, subprocess.check_output([sys.executable, "-c", read]).split())


def main():
    rows = int(float(next((word for word in sys.argv[1:] if word != "--csv"), 5e6)))
    print("| Rows | Share on one ip | Processor time, against the first row | Peak memory |\n| --- | --- | --- | --- |")
    first = None
    for size, hub in ((rows // 10, 0), (rows, 0), (rows, 0.33)):
        seconds, peak = measure(size, hub, "csv" if "--csv" in sys.argv else "parquet")
        first = first or seconds
        print(f"| {size:,} | {hub} | {seconds / first:.1f} ({seconds:.1f} s) | {peak / 2**30:.2f} GB |", flush=True)


if __name__ == "__main__":
    main()
