"""A network stored once, in a folder that is mapped into memory. docs/prepare.md has the format."""

from kinwise.prepared.archive import check_target, is_prepared
from kinwise.prepared.opening import open_prepared
from kinwise.prepared.storing import Stored, store

__all__ = ["Stored", "check_target", "is_prepared", "open_prepared", "store"]
