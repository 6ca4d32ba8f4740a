"""The latent group model: its settings, fitting and prediction."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

import numpy as np
import polars as pl

from kinwise.errors import ConvergenceWarning, InputError
from kinwise.graph.labels import Labels
from kinwise.groups import Groups, named_groups
from kinwise.groups.finding import METHODS
from kinwise.groups.ties import ties_of
from kinwise.kernels.threads import serial_blas
from kinwise.models.latent_groups.attributes import Variable, fit_variables, likeliest_values, shrunk_to_type
from kinwise.models.latent_groups.em import Types
from kinwise.models.latent_groups.inference import UPPER_BOUNDS, Convergence, Hyperparameters, State
from kinwise.models.latent_groups.mean_field import Rates
from kinwise.models.latent_groups.membership import Membership
from kinwise.models.latent_groups.selection import links_mislead, select_settings
from kinwise.models.prior import PooledModel
from kinwise.network import Network
from kinwise.storage.records import has_form

MOST_TYPES = 2_000


@dataclass(eq=False)
class LatentGroups(PooledModel):
    """Groups have hidden types, and a type gives its members' labels, attributes and links (Neville and Jensen 2005).

    A setting left at None is chosen on held-out labels, and `settings_` then holds the choice. A link weight so chosen
    is dropped for a network whose own labels speak against it.

    Args:
        k: The number of types: a number, "C" for one per class, or "2C".
        groups: "modularity", "spectral", or a column of the nodes table. By default, modularity.
        published: The paper's procedure: spectral groups, k = C and plain EM. Other settings still override it.
        level: "labels" lets held-out labels choose among the nested levels; "links" takes the one the links support.
        resolution: Find groups at this resolution of modularity, and use that level.
        largest: The most nodes that a found group may hold.
        soft: The share of each node that belongs to the groups that it links to, from 0 to 1.
        link_weight: The power to which the links' likelihood is raised, from 0 to 1.
        attribute_weight: The same for the attributes' likelihood.
        regroup: How many times nodes may change groups, each followed by EM.
        degrees: Whether a node's chance of each link grows with its degree.
        restarts: How many times EM starts afresh.
        steps: The most steps of one run of EM.
        seed: The seed for groups, folds and restarts.

    >>> import polars as pl
    >>> from kinwise import Network
    >>> nodes = pl.DataFrame({"id": ["a", "b"], "label": ["fraud", "ok"]})
    >>> network = Network(nodes, links=pl.DataFrame({"source": ["a", "b"], "target": ["u", "v"]}))
    >>> LatentGroups().fit(network).predict(network).to_polars()["predicted"].to_list()
    ['fraud', 'ok']
    """

    name: ClassVar[str] = "lgm"

    k: int | str | None = None
    groups: str | None = None
    published: bool = False
    level: str = "labels"
    resolution: float | None = None
    largest: int | None = None
    soft: float | None = None
    link_weight: float | None = None
    attribute_weight: float | None = None
    regroup: int | None = None
    degrees: bool = True
    restarts: int = 5
    steps: int = 1000
    seed: int = 0

    def _fit(self, network: Network, labels: Labels) -> None:
        given = self._given(labels.n_classes)
        self.attributes_ = fit_variables(network.nodes)
        start: dict[str, Any] = {
            "k": labels.n_classes,
            "soft": 0.0,
            "link_weight": 0.0,
            "attribute_weight": 1.0,
            "regroup": 0,
        }
        moot = {"attribute_weight": not self.attributes_, "regroup": self.grouping not in METHODS}
        open_settings = [name for name in (*start, "level") if not (self.published or name in given or moot.get(name))]
        levels, largest = self._levels(network), self.largest and int(self.largest)
        settings = Hyperparameters(
            **start | given, smoothing=0.0 if self.published else 1.0, largest=largest, seed=int(self.seed)
        )
        settings, level = select_settings(settings, open_settings, levels, labels, network.nodes.keys)
        state = self._checked(settings.learn(level, labels, self._convergence))
        self.settings_ = asdict(settings)
        self.group_size_ = None if level is levels[0] else level.typical_size
        self.type_shares_, self.type_values_ = state.types
        self.within_, self.between_ = state.rates or state.membership.link_terms.rates(state.posterior)
        self.class_shares_ = labels.shares

    def _predict(self, network: Network, labels: Labels) -> np.ndarray:
        probabilities = self._settings.class_probabilities(self.infer(network), labels.n_classes)[: len(network)]
        if self.grouping in METHODS and not self.attributes_:
            probabilities[~network.reaches_a_label[: len(network)]] = self.class_shares_
        return probabilities

    @property
    def type_classes_(self) -> np.ndarray:
        """`p(class | type)`, with a row per type and a column for each of `classes_`."""
        return self.type_values_[:, : len(self.classes_)]

    @serial_blas
    def infer(self, network: Network) -> State:
        """The network's groups and the posterior of their types, from whatever labels and attributes it shows."""
        self._require_network(network)
        if not hasattr(self, "settings_"):
            raise InputError(f"Fit the {self.name} model before using it.")
        self._given(len(self.classes_))  # the settings may come from a file, or have changed since fitting
        levels, size = self._levels(network), self.group_size_
        level = levels[0] if size is None else min(levels, key=lambda level: abs(np.log(level.typical_size / size)))
        parameters = Types(self.type_shares_, self.type_values_), Rates(self.within_, self.between_)
        settings, labels = self._settings, self.labels_of(network)
        if self.link_weight is None and links_mislead(settings, level, labels, network.nodes.keys, *parameters):
            settings = replace(settings, link_weight=0.0)
        return self._checked(settings.infer(level, labels, *parameters, self._convergence))

    @serial_blas
    def fill_in(self, network: Network) -> pl.DataFrame:
        """The likeliest value of each missing attribute: `id`, `attribute`, `value` (as text) and its `probability`."""
        state, first, tables = self.infer(network), len(self.classes_), []
        if not self.attributes_:
            raise InputError("The model was fitted without attributes. Name some columns with attributes= first.")
        for variable, counts in zip(self.attributes_, state.membership.attribute_counts, strict=True):
            by_group = state.posterior @ self.type_values_[:, first : (first := first + variable.width)]
            if not self.published:
                by_group = shrunk_to_type(by_group, counts)
            missing = np.flatnonzero(variable.column(network.nodes).is_null().to_numpy())
            shares = state.membership.of_rows(by_group, self._settings.soft, missing)
            tables.append(likeliest_values(network.nodes, variable, missing, shares))
        return pl.concat(tables)

    @serial_blas
    def score_links(self, network: Network, sources: Iterable[Any], targets: Iterable[Any]) -> np.ndarray:
        """For each id in `sources` and its partner in `targets`, the model's probability of a link between them."""
        state, first, second = self.infer(network), network.locate(sources), network.locate(targets)
        if len(first) != len(second):
            raise InputError(f"There are {len(first):,} sources but {len(second):,} targets; each pair needs both.")
        rates = Rates(self.within_, self.between_)
        return -np.expm1(-state.membership.expected_links(state.posterior, rates, first, second))

    @property
    def grouping(self) -> str:
        """The method or column that gives the groups."""
        return self.groups or ("spectral" if self.published else "modularity")

    def find_groups(self, network: Network) -> Groups:
        """The groups that these settings give, before any label is seen."""
        return named_groups(network, self.grouping, self.resolution, self.largest, self.seed)

    def from_format_1(self, learned: dict[str, Any]) -> dict[str, Any]:
        """Categories were kept as text, the commonest first."""
        variables, columns = [], list(range(len(learned["classes_"])))
        for variable, order in (Variable.from_format_1(**variable) for variable in learned["attributes_"]):
            variables.append(variable)
            columns += (len(columns) + order).tolist()
        return learned | {"attributes_": variables, "type_values_": learned["type_values_"][:, columns]}

    def _learned(self) -> dict[str, Any]:
        k, classes = len(self.type_shares_), len(self.classes_)
        width = classes + sum(variable.width for variable in self.attributes_)

        def positive(*shape: int) -> Callable[[Any], bool]:
            return lambda value: has_form(value, shape) and bool((value > 0).all())

        return {
            "attributes_": [Variable],
            "settings_": lambda settings: (
                has_form(settings, {str: float | None}) and Hyperparameters(**settings).is_sound(k)
            ),
            "group_size_": lambda size: size is None or size > 0,
            "type_shares_": positive(k),
            "type_values_": positive(k, width),
            "within_": positive(k),
            "between_": positive(k, k),
            "class_shares_": positive(classes),
        }

    @property
    def _settings(self) -> Hyperparameters:
        return Hyperparameters(**self.settings_)

    @property
    def _convergence(self) -> Convergence:
        return Convergence(self.restarts, tolerance=1e-6, link_tolerance=1e-3, most_steps=self.steps)

    def _levels(self, network: Network) -> list[Membership]:
        """The levels to choose from, starting with the one that the links support."""
        found, base = self.find_groups(network), ties_of(network)
        levels = [found.levels[found.best]]
        if self.level == "labels" and self.resolution is None:
            levels += found.levels[: found.best] + found.levels[found.best + 1 :]
        codes = [(variable.codes(network.nodes), variable.width) for variable in self.attributes_]
        return [Membership(base, group, self.degrees, codes) for group in levels]

    def _given(self, classes: int) -> dict[str, Any]:
        """The settings that are not left open, checked."""
        for name in ("restarts", "steps"):
            self._require(name, 1, whole=True)
        self._require("seed", 0, whole=True)
        for name, allowed in (("level", ("labels", "links")), ("published", (True, False)), ("degrees", (True, False))):
            if (value := getattr(self, name)) not in allowed:
                raise InputError(f"{self.name}: {name} must be {allowed[0]!r} or {allowed[1]!r}, not {value!r}.")
        given: dict[str, Any] = {}
        for name in (name for name in UPPER_BOUNDS if getattr(self, name) is not None):
            self._require(name, 0, UPPER_BOUNDS[name], whole=name == "regroup")
            given[name] = (int if name == "regroup" else float)(getattr(self, name))
        if self.k in ("C", "2C"):
            given["k"] = classes * (2 if self.k == "2C" else 1)
        elif isinstance(self.k, str):
            raise InputError(f"{self.name}: k must be a whole number, 'C' or '2C', not {self.k!r}.")
        elif self.k is not None:
            self._require("k", 1, MOST_TYPES, whole=True)
            given["k"] = int(self.k)
        return given

    def _checked(self, state: State) -> State:
        if not state.converged:
            message = f"{self.name}: the types had not settled after {self.steps:,} steps. Raise the setting steps."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        return state
