"""Results as self-contained HTML pages."""

from kinwise.report.writing import notebook_html, write_report

__all__ = ["notebook_html", "write_report"]
