"""Files and frames in, checked tables out, and back again. `__init__.pyi` lists the names."""

from kinwise.lazy import names_in_stub

__all__, __getattr__ = names_in_stub(__name__, __file__)
