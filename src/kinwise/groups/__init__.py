"""Groups of nodes, found from the links alone or read from a column."""

from kinwise.groups.finding import find_groups, named_groups, observed_groups, quick_groups
from kinwise.groups.partition import Groups
from kinwise.groups.settings import LouvainSettings

__all__ = ["Groups", "LouvainSettings", "find_groups", "named_groups", "observed_groups", "quick_groups"]
