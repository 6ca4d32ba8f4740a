"""Evidence: pure functions of a network and its visible labels. Call it, `kinwise.evidence(network)`, for a table."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any


class _CallablePackage(ModuleType):
    """Importing this package binds `kinwise.evidence`, which is also the name of the public function."""

    def __call__(self, *arguments: Any, **settings: Any) -> Any:
        return import_module("kinwise.evidence.table").evidence(*arguments, **settings)


sys.modules[__name__].__class__ = _CallablePackage
