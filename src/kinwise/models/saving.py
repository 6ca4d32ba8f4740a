"""Fitted models and scorers from their files."""

import os
from typing import Any

from kinwise.models.base import Model, is_learned
from kinwise.models.positives import OnlyPositives
from kinwise.models.registry import model_class
from kinwise.serving import Scorer
from kinwise.serving.saving import most_bytes
from kinwise.storage import container


def load(path: str | os.PathLike[str]) -> Any:
    """The fitted model or the scorer in a file that its `save` wrote."""
    with container.opened(path, most_bytes(path)) as contents:
        model, sections = model_and_sections(contents)
        return Scorer.restore(model, sections) if "scorer" in sections else model


def model_and_sections(contents: container.Contents) -> tuple[Model, container.Sections]:
    """The model in a file, and all the file's sections, of which a scorer has more."""
    match contents.header:
        case {"model": str(name), "settings": dict(), "learned": dict()}:
            model: Model = model_class(name)()  # importing its module registers its records
        case _:
            raise ValueError("its header does not describe a model")
    sections = contents.sections()
    for key in sections["learned"]:
        if not is_learned(key):
            raise ValueError(f"{key[:60]!r} is not the name of a learned value")
    model.set_params(**sections["settings"])
    vars(model).update(model.from_format_1(sections["learned"]) if contents.version == 1 else sections["learned"])
    model.check_learned()
    if "only_positives" in sections:
        model = OnlyPositives(model, **sections["only_positives"]).around(model)
    return model, sections
