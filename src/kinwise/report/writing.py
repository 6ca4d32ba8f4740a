"""From a result to its page, and from the page to a file or a notebook."""

import os
from importlib import import_module
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from kinwise.errors import InputError
from kinwise.forks import fork_safe
from kinwise.tables import atomic_path

# The module whose `page(result)` describes each type of result. Only the one that is needed is loaded.
PAGES = {
    "Diagnosis": "diagnosis",
    "Evaluation": "evaluation",
    "Explanation": "explanation",
    "GroupTable": "groups",
    "Prediction": "prediction",
    "Queue": "queue",
    "Ranking": "ranking",
}


@fork_safe
def write_report(result: object, path: str | os.PathLike[str]) -> None:
    """Write one page that opens offline, whole or not at all."""
    with atomic_path(path) as draft:
        Path(draft).write_text(render(result), encoding="utf-8")


def notebook_html(result: object) -> str:
    """The page in a frame, so that its styles and the notebook's leave each other alone."""
    frame = '<iframe sandbox title="kinwise report" style="width:100%;height:640px;border:0" srcdoc="{}"></iframe>'
    return str(Markup(frame).format(render(result)))


def render(result: object) -> str:
    module = next((PAGES[kind.__name__] for kind in type(result).__mro__ if kind.__name__ in PAGES), None)
    if module is None:
        raise InputError(f"There is no report for a {type(result).__name__}, only for: {', '.join(PAGES)}.")
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html").render(page=import_module(f"{__package__}.{module}").page(result))
