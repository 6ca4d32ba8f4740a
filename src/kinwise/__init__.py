"""Predict the unknown labels in a network, and know how far to trust the result."""

from importlib import import_module
from typing import Any

# Each name loads on first use, which keeps numba out of `kinwise --help`.
_HOMES = {
    "errors": ["ConvergenceWarning", "InputError"],
    "network": ["Network"],
    "prediction": ["Prediction"],
    "synthetic": ["generate"],
    "models.classify": ["classify"],
    "models.auto": ["Auto"],
    "models.shrinkage": ["Shrinkage"],
    "models.published": ["ChernoffShrinkage", "DirichletShrinkage", "Global", "Local", "TwoBranchShrinkage"],
    "models.latent_groups": ["LatentGroups"],
    "models.rdn": ["DependencyNetwork"],
    "models.grf": ["GaussianField"],
    "models.wvrn": ["WeightedVote"],
    "models.rbc": ["RelationalBayes"],
    "models.rpt": ["ProbabilityTree"],
    "models.link": ["Link"],
    "models.saving": ["load"],
    "diagnostics": ["diagnose"],
    "evaluation": ["evaluate"],
    "review": ["queue", "suggest"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'kinwise' has no attribute {name!r}")
    return getattr(import_module(f"kinwise.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
