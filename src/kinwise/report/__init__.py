"""The parts of a self-contained HTML page. Each result builds its own page from them."""

from kinwise.report.writing import Reportable

__all__ = ["Reportable"]
