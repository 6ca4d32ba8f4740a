"""From a result's page to a file or a notebook."""

import os
from html import escape
from pathlib import Path

from kinwise.display import Tabular
from kinwise.report.page import Page
from kinwise.tables import atomic_path


class Reportable(Tabular):
    """A result that has a page."""

    def _page(self) -> Page:
        """Import the charts in here, so that matplotlib loads only when a page is drawn."""
        raise NotImplementedError

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page, whole or not at all."""
        with atomic_path(path) as draft:
            Path(draft).write_text(render(self._page()), encoding="utf-8")

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles apart from the notebook's.
        frame = '<iframe sandbox title="kinwise report" style="width:100%;height:640px;border:0" srcdoc="{}"></iframe>'
        return frame.format(escape(render(self._page())))


def render(page: Page) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html").render(page=page)
