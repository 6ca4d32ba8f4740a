"""Read files in a process that is killed if it takes much memory or processor time."""

import json
import subprocess
import sys

import pytest

SCRIPT = """
import json, os, resource, sys
os.environ.update(POLARS_MAX_THREADS="2", OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="2")
os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"  # its own reserves a gigabyte
resource.setrlimit(resource.RLIMIT_DATA, (1200 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
from kinwise import errors, tables
for path in sys.argv[1:]:
    settings = tables.Columns(), tables.ReadOptions()
    try:
        if tables.is_graph_file(path):
            tables.read_graph(path, *settings)
        else:
            sum(batch.height for batch in tables.read_links(path, *settings).batches())
        print(json.dumps("it was read"))
    except errors.InputError as error:
        print(json.dumps(str(error)))
"""


def read_under_caps(folder, names):
    """For each file, "it was read" or the message that refused it."""
    if sys.platform != "linux":
        pytest.skip("the caps are Linux's")
    run = subprocess.run([sys.executable, "-c", SCRIPT, *names], cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-1000:] + run.stderr
    return list(map(json.loads, run.stdout.splitlines()))
