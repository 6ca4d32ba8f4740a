"""Models by name. Each is imported only when it is used."""

from typing import Any

from kinwise.errors import InputError, hint
from kinwise.lazy import load

DEFAULT = "auto"

MODELS = {
    "auto": "auto.Auto",
    "shrinkage": "shrinkage.Shrinkage",
    "local": "published.Local",
    "global": "published.Global",
    "shrinkage-dirichlet": "published.DirichletShrinkage",
    "shrinkage-two-branch": "published.TwoBranchShrinkage",
    "shrinkage-chernoff": "published.ChernoffShrinkage",
    "lgm": "latent_groups.LatentGroups",
    "rdn": "rdn.DependencyNetwork",
    "grf": "grf.GaussianField",
    "wvrn": "wvrn.WeightedVote",
    "rbc": "rbc.RelationalBayes",
    "rpt": "rpt.ProbabilityTree",
    "link": "link.Link",
}


def model_class(name: str) -> Any:
    if name not in MODELS:
        raise InputError(f"There is no model {name!r}. {hint(name, MODELS, most=len(MODELS))}")
    module, attribute = MODELS[name].split(".")
    return load(f"kinwise.models.{module}", attribute)


def make_model(model: Any, **settings: Any) -> Any:
    """A fresh model from a name, or an unfitted copy of a model object, with these settings changed."""
    if isinstance(model, str):
        return model_class(model)().set_params(**settings)
    if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise InputError(f"A model is a name, or an object with fit and predict such as Auto(); {model!r} is neither.")
    if hasattr(model, "get_params"):
        return type(model)(**model.get_params()).set_params(**settings)
    if settings:
        raise InputError(f"{type(model).__name__} has no get_params, so its {min(settings)} cannot be set here.")
    return model
