"""The options that choose a model, and where it learns."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from kinwise.cli.inputs import Inputs
from kinwise.cli.values import parse_settings
from kinwise.errors import InputError
from kinwise.models.registry import DEFAULT, MODELS, make_model

if TYPE_CHECKING:
    from kinwise.network import Network
    from kinwise.prediction import Prediction

READ_ATTRIBUTES = ("auto", "lgm")


@Parameter(name="*", group=Group("Model", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class ModelChoice:
    """Which model to use.

    Args:
        set: A setting of the model, as name=value. May be repeated.
        seed: The seed for folds, ties and sampling.
        learn_from: Learn on the network in this folder, then predict the given one.
        save_model: Save the fitted model to this file.
        save_scorer: Save the model with this network's rows, for kinwise score. The file holds ids.
        use_model: Predict with this saved model, without fitting.
        positive: The class to look for. If no other class is known, nodes are ranked without probabilities.
        base_rate: The share of all nodes that is --positive, such as 0.02, if the labels do not show it.
        only_positives: Rank as if no other class were known. By default, only if the labels are plainly reviewed cases.
    """

    model: Annotated[str | None, Parameter(help=f"One of {', '.join(MODELS)}. The default is {DEFAULT}.")] = None
    set: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    seed: int | None = None
    learn_from: Path | None = None
    save_model: Path | None = None
    save_scorer: Path | None = None
    use_model: Path | None = None
    positive: str | None = None
    base_rate: float | None = None
    only_positives: Annotated[bool | None, Parameter(negative="--all-labels")] = None

    @property
    def files(self) -> tuple[Path | None, ...]:
        return self.save_model, self.save_scorer, self.use_model

    def chosen(self) -> Any:
        """The saved model, or an unfitted one. Call it before reading the network, so that a typo fails at once."""
        from kinwise.models.saving import load
        from kinwise.serving import Scorer
        from kinwise.tables import check_output

        for path in (self.save_model, self.save_scorer):
            check_output(path, suffixes=None)
        if self.use_model:
            if self.model or self.set or self.learn_from or self.seed is not None or self.only_positives is not None:
                raise InputError(
                    "--use-model brings its own settings. "
                    "Leave out --model, --set, --seed, --learn-from, --only-positives and --all-labels."
                )
            return loaded.model if isinstance(loaded := load(self.use_model), Scorer) else loaded
        model = make_model(self.model or DEFAULT, **parse_settings(self.set))
        return model.set_params(seed=self.seed) if self.seed is not None and "seed" in model.get_params() else model

    def predict(self, model: Any, network: "Network", inputs: Inputs, replay_from: str | None = None) -> "Prediction":
        """With `model` from `chosen`, which is fitted unless it was loaded, and saved if that was asked for."""
        from kinwise.models.classify import fit
        from kinwise.models.positives import with_base_rate

        if inputs.attributes and model.name not in READ_ATTRIBUTES:
            warnings.warn(f"The {model.name} model does not read --attributes. Use auto or lgm.", stacklevel=1)
        if self.use_model:
            model = with_base_rate(model, self.positive, self.base_rate)
        else:
            other = None if self.learn_from is None else inputs.read_folder(self.learn_from)
            model, network = fit(model, network, self.positive, self.base_rate, self.only_positives, replay_from, other)
            del other
        if self.save_model:
            model.save(self.save_model)
        prediction: Prediction = model.predict(network)
        if self.save_scorer:
            model.scorer(network).save(self.save_scorer)
        return prediction


DEFAULT_CHOICE = ModelChoice()
