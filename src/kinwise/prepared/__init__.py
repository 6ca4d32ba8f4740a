"""A network stored once, in a folder that is mapped into memory. docs/formats.md has the format."""

from kinwise.prepared.archive import check_target, is_prepared
from kinwise.prepared.folder import Stored, open_prepared, store

__all__ = ["Stored", "check_target", "is_prepared", "open_prepared", "store"]
