"""Dated tables that were left on Spark, and that some job needs on the driver after all."""

import warnings

from kinwise.graph.memory import BYTES_PER_ROW, require_room
from kinwise.schema.sections import Schema
from kinwise.spark.frames import SparkTable
from kinwise.tables.sizes import fewest_rows

BYTES_PER_CELL = 4  # a key's code or an attribute, at the least
WHAT_STAYS = (
    "Only classify with auto leaves them on the executors, and then without --labels, --precision, "
    "--report, --base-rate, --learn-from or --save-scorer."
)


def before_collecting(schema: Schema) -> None:
    """Warns, or refuses the job if the rows cannot fit."""
    rows, needed = 0, 0
    for name, source in schema.sources.items():
        section = schema.sections[name]
        count = source.count() if isinstance(source, SparkTable) else fewest_rows(source)
        rows += count
        needed += count * (BYTES_PER_ROW + BYTES_PER_CELL * (len(section.ties) + len(section.attributes)))
    require_room(needed, f"Reading all {rows:,} rows onto the driver", WHAT_STAYS)
    warnings.warn(f"This job reads all the rows onto the driver. {WHAT_STAYS}", stacklevel=2)
