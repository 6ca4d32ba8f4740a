"""Names that load on first use, which keeps polars and numba out of `kinwise --help`."""

import ast
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any


def load(module: str, name: str) -> Any:
    """A name from a module that is imported now. The import check cannot see this, so it must never point upwards."""
    return getattr(import_module(module), name)


def names_in_stub(package: str, file: str) -> tuple[list[str], Callable[[str], Any]]:
    """A package's `__all__` and `__getattr__`, from the imports in the `.pyi` file that type checkers read too."""
    imports = ast.parse(Path(file).with_suffix(".pyi").read_bytes()).body
    homes = {
        alias.name: str(line.module) for line in imports if isinstance(line, ast.ImportFrom) for alias in line.names
    }

    def attribute(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return load(homes[name], name)

    return sorted(homes), attribute
