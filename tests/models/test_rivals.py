"""Each rival model against an independent reading of it, on matrices built straight from the tables."""

import itertools
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from helpers import by_id, dense, probabilities, sketch
from scipy.special import softmax
from scipy.stats import chi2_contingency
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB

import kinwise as kw
from kinwise.groups import find_groups

RIVALS = ["grf", "wvrn", "link", "rdn", "rbc", "rpt"]


class Tangle:
    """Weighted, directed links of two kinds, and memberships. The ids are the matrices' rows."""

    def __init__(self, size, shown, classes):
        rng = np.random.default_rng(classes)
        self.truth, self.known = np.arange(size) % classes, np.arange(size) < shown
        chance = np.where(self.truth[:, None] == self.truth, 6, 1.5) / size * (1 - np.eye(size))
        drawn = {kind: (rng.random(chance.shape) < chance) * rng.uniform(0.2, 5, chance.shape) for kind in "xy"}
        self.shared = (rng.random((size, 5)) < np.where(self.truth[:, None] == range(5), 0.7, 0.2)).astype(float)
        links = [(i, j, matrix[i, j], kind) for kind, matrix in drawn.items() for i, j in np.argwhere(matrix)]
        self.network = kw.Network(
            pl.DataFrame({"id": range(shown), "label": self.truth[:shown]}),
            pl.DataFrame(links, ["source", "target", "weight", "kind"], orient="row"),
            pl.DataFrame(np.argwhere(self.shared), ["id", "entity"], orient="row"),
            directed=True,
        )
        self.links = {}
        for kind, matrix in drawn.items():
            scaled = matrix / matrix[matrix > 0].mean()
            self.links |= {f"outgoing {kind} links": scaled, f"incoming {kind} links": scaled.T}
        self.neighbours = {**self.links, "shared entities": self.shared @ self.shared.T * (1 - np.eye(size))}
        self.one_hot = np.eye(classes)[self.truth]

    def conditional(self, model, one_hot):
        """rdn's probabilities for every node, given the others' labels."""
        order, scores = model.classes_.to_numpy(), model.intercept_
        for name, matrix in self.neighbours.items():
            scores = scores + shares(matrix @ one_hot[:, order]) @ model.effects_[name]
        return softmax(scores, axis=1)[:, np.argsort(order)]


def shares(counts):
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-30)


@pytest.mark.parametrize("classes", [2, 4, 8])
@pytest.mark.parametrize(("model", "error"), [("grf", 1e-6), ("wvrn", 1e-4)])
def test_spreading_matches_a_direct_solve(model, error, classes):
    tangle = Tangle(60, 20, classes)
    weights, free = sum(tangle.neighbours.values()), ~tangle.known
    laplacian = np.diag(weights.sum(axis=1)) - weights
    exact = np.linalg.solve(laplacian[free][:, free], weights[free][:, ~free] @ tangle.one_hot[~free])
    np.testing.assert_allclose(probabilities(kw.classify(tangle.network, model)), exact, atol=error)


PATH = " ".join(f"{i}-{i + 1}" for i in range(99)) + " 0=A 99=B"


@pytest.mark.filterwarnings("error")
def test_grf_splits_a_long_path_in_the_middle():
    rows = by_id(kw.classify(sketch(PATH), "grf"))
    np.testing.assert_allclose([rows[str(i)]["p_B"] for i in range(1, 99)], np.arange(1, 99) / 99, atol=1e-6)


def test_grf_solves_faint_links_beside_heavy_ones():
    rows = by_id(kw.classify(sketch("a-h:1000000000 a-u:1 u-v:1 v-w:1 w-b:1 a=A b=B"), "grf"))
    assert [rows[node]["p_A"] for node in "huvw"] == pytest.approx([1, 0.75, 0.5, 0.25], abs=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spread", [0, 3])
def test_grf_matches_a_direct_solve_when_badly_conditioned(spread):
    """Two labels among 1,500 nodes, with no weights or with weights over eight orders of magnitude."""
    links = kw.generate(1500, 3000, seed=1).links
    if spread:
        links = links.with_columns(weight=np.random.default_rng(0).lognormal(0, spread, len(links)))
    ends = [links["source"][0], links["target"][-1]]
    network = kw.Network(pl.DataFrame({"id": ends, "label": ["A", "B"]}), links)
    weights = dense(network.links.whole).astype(np.float64)
    free = network.reaches_a_label & (network.labels.codes < 0)
    laplacian = np.diag(weights.sum(axis=1)) - weights
    exact = np.linalg.solve(laplacian[free][:, free], weights[free, network.locate(ends)[0]])
    model = kw.GaussianField(tolerance=1e-11).fit(network)
    ours = model.predict(network).probabilities[free, model.classes_.to_list().index("A")]
    np.testing.assert_allclose(ours, exact, atol=1e-6)


def test_wvrn_votes_by_weight():
    assert by_id(kw.classify(sketch("u-a:10 u-b u-c a=A b=c=B"), "wvrn"))["u"]["p_A"] == pytest.approx(10 / 12)


def test_wvrn_counts_the_nodes_that_no_label_reached():
    """A path leads away from the labels, and a separate one has no label to be reached by."""
    tail = " ".join(f"t{i}-t{i + 1} s{i}-s{i + 1}" for i in range(60))
    network = sketch(f"{tail} t0=A b=c=B b-c")
    with pytest.warns(kw.ConvergenceWarning, match="before the labels reached") as warned:
        rows = by_id(kw.classify(network, "wvrn"))
    short = sum(rows[f"t{i}"]["p_A"] < 2 / 3 for i in range(1, 61))  # under halfway from the prior to 1
    assert f"reached {short} distant" in str(warned[0].message)


@pytest.mark.parametrize("model", ["grf", "wvrn", "local", "rbc", "link", "rdn"])
def test_models_that_pool_directions_say_so(model):
    directed, undirected = (kw.classify(sketch(f"a{to}u b{to}v a=A b=B"), model).summary() for to in ">-")
    assert ("pools both directions" in directed) == (model not in ("link", "rdn"))
    assert "pools" not in undirected


@pytest.mark.filterwarnings("ignore:wvrn stopped")
def test_wvrn_follows_the_relaxation_schedule():
    step = np.eye(100, k=1) + np.eye(100, k=-1)
    share = np.r_[0, np.full(98, 0.5), 1]
    for turn in range(300):
        share[1:-1] += 0.9**turn * (step @ share / 2 - share)[1:-1]
    rows = by_id(kw.classify(sketch(PATH), "wvrn", decay=0.9, tolerance=1e-9))
    np.testing.assert_allclose([rows[str(i)]["p_B"] for i in range(1, 99)], share[1:-1], atol=1e-6)


@pytest.mark.parametrize(("classes", "penalty", "weighted"), [(2, 1, True), (2, 0.05, False), (4, 3, True)])
def test_link_matches_scikit_learn(classes, penalty, weighted):
    tangle = Tangle(80, 50, classes)
    rows = np.hstack([*tangle.links.values(), tangle.shared])
    rows = rows if weighted else np.sign(rows)
    theirs = LogisticRegression(C=1 / penalty, tol=1e-10, max_iter=2000).fit(rows[:50], tangle.truth[:50])
    ours = kw.classify(tangle.network, "link", penalty=penalty, weighted=weighted)
    np.testing.assert_allclose(probabilities(ours), theirs.predict_proba(rows[50:]), atol=1e-4)


def test_link_predicts_a_network_that_lacks_a_class():
    model = kw.Link().fit(sketch("a-b b-c a=A b=B c=C"))
    row = by_id(model.predict(sketch("p-h u-h q-k k-h p=A q=C")))["u"]
    assert row["p_A"] > row["p_C"] > row["p_B"] == 0


def test_rdn_learns_the_conditional_that_scikit_learn_does():
    tangle = Tangle(90, 60, 3)
    model = kw.DependencyNetwork().fit(tangle.network)

    def features(one_hot):
        parts = [shares(matrix @ one_hot) for matrix in tangle.neighbours.values()]
        return np.hstack([part - part.sum(axis=1, keepdims=True) / 3 for part in parts])

    visible = features(tangle.one_hot * tangle.known[:, None])
    theirs = LogisticRegression(C=10, tol=1e-10, max_iter=2000).fit(visible[:60], tangle.truth[:60])
    truth = tangle.network.with_labels(dict(enumerate(tangle.truth.tolist())))
    expected = theirs.predict_proba(features(tangle.one_hot)[60:])
    np.testing.assert_allclose(probabilities(model.ceiling(tangle.network, truth)), expected, atol=1e-4)


def test_gibbs_marginals_match_the_enumerated_chain():
    tangle = Tangle(9, 5, 3)
    model = kw.DependencyNetwork(sweeps=40_000).fit(tangle.network)
    rng = np.random.default_rng(0)
    model.effects_ = {name: 1.5 * np.eye(3) + rng.normal(size=(3, 3)) for name in model.effects_}
    states = list(itertools.product(range(3), repeat=4))
    sweep = np.eye(len(states))
    for node in (node for node in tangle.network.ids if node >= 5):
        update = np.zeros_like(sweep)
        for row, state in enumerate(states):
            conditional = tangle.conditional(model, np.eye(3)[[*tangle.truth[:5], *state]])[node]
            for code in range(3):
                update[row, states.index((*state[: node - 5], code, *state[node - 4 :]))] = conditional[code]
        sweep = sweep @ update
    exact = np.einsum("s,snc->nc", np.linalg.matrix_power(sweep, 4096)[0], np.eye(3)[states])
    assert np.abs(exact - tangle.conditional(model, tangle.one_hot * tangle.known[:, None])[5:]).max() > 0.1
    np.testing.assert_allclose(probabilities(model.predict(tangle.network)), exact, atol=0.015)


def test_the_ceiling_never_sees_a_nodes_own_label():
    tangle = Tangle(60, 30, 2)
    model, truth = kw.DependencyNetwork().fit(tangle.network), dict(enumerate(tangle.truth.tolist()))
    before, flipped, unseen = (
        by_id(model.ceiling(tangle.network, tangle.network.with_labels(truth | {40: label}))) for label in (0, 1, 7)
    )
    assert before[40] == flipped[40] == unseen[40] and before != flipped
    with pytest.raises(kw.InputError, match="same nodes"):
        model.ceiling(tangle.network, sketch("a-b"))


def test_rdn_refuses_a_network_whose_relations_are_all_new():
    with pytest.raises(kw.InputError, match="fitted on links, but this network has only outgoing links"):
        kw.DependencyNetwork().fit(sketch("a-b a=A b=B")).predict(sketch("a>u a=A"))


@pytest.fixture(scope="module")
def branches():
    drawn = kw.generate(900, 4000, classes=3, shown=0.5, seed=2)
    network = kw.Network(drawn.nodes.with_columns(branch=drawn.truth["group"]), drawn.links)
    label = drawn.nodes["label"].str.slice(1).cast(int).fill_null(-1).to_numpy()
    return network, drawn.truth["group"].to_numpy(), label


@pytest.mark.parametrize("groups", ["branch", "modularity", "spectral"])
def test_rbc_matches_scikit_learn(branches, groups):
    network, group, label = branches
    if groups != "branch":
        group = find_groups(network, groups).chosen[network.locate(range(900))]
    seen = np.isin(group, group[label >= 0])
    coded = np.unique(group[seen], return_inverse=True)[1][:, None]
    theirs = CategoricalNB(alpha=0.5).fit(coded[label[seen] >= 0], label[label >= 0])
    ours = probabilities(kw.classify(network, "rbc", groups=groups, smoothing=0.5))
    np.testing.assert_allclose(ours[seen[label < 0]], theirs.predict_proba(coded[label[seen] < 0]), atol=1e-6)


def test_rpt_matches_a_tree_grown_with_scipys_test(branches):
    network, group, label = branches
    prior = np.bincount(label[label >= 0]) / (label >= 0).sum()

    def counts(members):
        return np.bincount(label[np.isin(group, members) & (label >= 0)], minlength=3)

    def grow(rest):
        tests = {g: chi2_contingency([counts([g]), counts(list(rest - {g}))], correction=False) for g in rest}
        best = max(tests, key=lambda g: tests[g].statistic)
        return [[best], *grow(rest - {best})] if tests[best].pvalue < 0.05 / len(rest) else [list(rest)]

    leaves = grow(set(group))
    assert 3 < len(leaves) < len(set(group))
    by_group = {g: (counts(leaf) + 3 * prior) / (counts(leaf).sum() + 3) for leaf in leaves for g in leaf}
    ours = probabilities(kw.classify(network, "rpt", groups="branch"))
    np.testing.assert_allclose(ours, [by_group[g] for g in group[label < 0]], atol=1e-6)


@pytest.mark.parametrize("model", RIVALS)
def test_a_network_without_labels_gets_the_fitted_prior(model):
    fitted = kw.classify(sketch("a-b b-c c-d a=b=c=A d=B"), model).model
    np.testing.assert_allclose(probabilities(fitted.predict(sketch("x-y y-z"))), [[0.75, 0.25]] * 3)


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("grf", {"max_steps": 2}),
        ("wvrn", {"max_steps": 2}),
        ("link", {"max_steps": 1}),
        ("rdn", {"sweeps": 2, "burn_in": 0}),
    ],
)
def test_stopping_early_warns_and_the_defaults_do_not(branches, model, settings, recwarn):
    kw.classify(branches[0], model)
    assert not recwarn
    with pytest.warns(kw.ConvergenceWarning, match=f"{model} did not converge"):
        kw.classify(branches[0], model, **settings)


@pytest.mark.parametrize("model", RIVALS)
def test_every_setting_is_checked_before_and_after_fitting(model):
    network = sketch("a-u u-b a=A b=B")
    for name in kw.classify(network, model).model.get_params():
        with pytest.raises(kw.InputError, match=f"{name} must be"):
            kw.classify(network, model, **{name: -1})
        with pytest.raises(kw.InputError, match=f"{name} must be"):
            kw.classify(network, model).model.set_params(**{name: None}).predict(network)


def test_a_fit_that_fails_leaves_no_mixture_of_two_fits():
    model = kw.WeightedVote().fit(sketch("a=c=A b=B a-u"))
    with pytest.raises(kw.InputError, match="decay"):
        model.set_params(decay=7).fit(other := sketch("a=c=Y b=X a-u"))
    with pytest.raises(kw.InputError, match="Fit the wvrn model"):
        model.set_params(decay=0.9).predict(other)


def test_settings_are_never_ignored():
    with pytest.raises(kw.InputError, match="its seed cannot be set"):
        kw.classify(sketch("a=A b=B a-u"), SimpleNamespace(fit=None, predict=None), seed=1)
    with pytest.raises(kw.InputError, match="candidates must list"):
        kw.classify(sketch("a=A b=B a-u"), "shrinkage-two-branch", candidates=())


def test_labels_that_are_not_settled_do_not_tilt_a_prior():
    days = np.arange(200)
    nodes = pl.DataFrame({"id": days, "time": days, "label": np.where(days % 4, "ok", "fraud")})
    nodes = nodes.with_columns(label_time=pl.when(label="fraud").then("time"))
    model = kw.GaussianField().fit(
        kw.Network(nodes, pl.DataFrame({"source": days[1:], "target": days[:-1]}), label_delay=100)
    )
    assert sorted(model.prior_) == [0.25, 0.75]
