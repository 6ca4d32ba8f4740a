"""Stated limits on input, all well above real use. docs/inputs.md lists them."""

MOST_CLASSES = 1_000
MOST_LABEL = 1e30  # labels that are numbers are held as float32, which ends at 3e38
MOST_KINDS = 64
MOST_NODES = 2**31 - 1
MOST_COLUMNS = 50_000
MOST_FIELD_BYTES = 1_000_000
MOST_LINE_BYTES = 32 * 2**20
# Compressed files may unpack to this many times their size, and small ones to the floor.
MOST_UNPACKED_RATIO = 200
UNPACKED_FLOOR_BYTES = 256 * 2**20
# Graph files and workbooks are held in memory, unlike delimited text and Parquet.
MOST_DOCUMENT_BYTES = 2 * 2**30
MOST_NESTING = 64
MOST_SHEET_CELLS = 50_000_000
# Pajek and Matrix Market files can declare any number of nodes in one short line. This many, and one per byte.
MOST_DECLARED_NODES = 5_000_000
# Nodes, entities and links together in a written GraphML or GEXF file, which is built in memory.
MOST_DRAWN = 1_000_000
