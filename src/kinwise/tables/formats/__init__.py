"""Graph files, and the graph objects of other libraries."""
