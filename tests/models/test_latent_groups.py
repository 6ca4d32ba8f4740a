from itertools import combinations, islice, product
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import accuracy, dense, probabilities, sketch
from scipy import sparse
from scipy.special import softmax
from scipy.stats import poisson
from sklearn.metrics import roc_auc_score

import kinwise as kw
from kinwise.groups.partition import renumbered
from kinwise.groups.ties import ties_of
from kinwise.models.latent_groups import group_table
from kinwise.models.latent_groups.em import GroupCounts, Types, em_steps
from kinwise.models.latent_groups.inference import Hyperparameters
from kinwise.models.latent_groups.membership import Membership
from kinwise.models.latent_groups.selection import select_settings

PURE = [[0.9, 0.1], [0.1, 0.9]]
PLAIN = {"soft": 0, "link_weight": 0, "regroup": 0, "level": "links"}


@pytest.fixture(scope="module")
def tiny():
    nodes = pl.DataFrame(
        {
            "id": range(12),
            "label": ["A", "A", None, "B", "B", None, "A", None, None, "B", None, None],
            "colour": ["r", None, "r", "g", "b", "g", None, "r", "b", None, None, "g"],
            "team": np.arange(12) // 3,
        }
    )
    pairs = [(0, 1), (1, 2), (0, 2), (3, 4), (6, 7), (7, 8), (9, 10), (2, 6), (1, 7), (0, 8), (4, 9), (5, 11), (8, 9)]
    return kw.Network(nodes, pl.DataFrame(pairs, ["source", "target"], orient="row"), attributes=["colour"])


def log_joint(model, network, with_links):
    """The log-probability of the network, pair by pair, with an axis for each team's type."""
    team, k = network.column("team").cast(int).to_numpy(), len(model.type_shares_)
    labels, colours, linked = model.labels_of(network).codes, network.column("colour"), dense(network.links.whole)
    columns = [(node, code) for node, code in enumerate(labels) if code >= 0]
    columns += [
        (node, 2 + model.attributes_[0].texts(network.nodes).index_of(c)) for node, c in enumerate(colours) if c
    ]
    pairs = list(combinations(range(len(team)), 2))
    mean = {same: np.mean([linked[i, j] for i, j in pairs if (team[i] == team[j]) == same]) for same in (True, False)}
    assignments, logs = np.array(list(product(range(k), repeat=4))), []
    for types in assignments:
        of = types[team]
        log = np.log(model.type_shares_[types]).sum() + sum(np.log(model.type_values_[of[i], c]) for i, c in columns)
        if with_links:
            rates = [
                mean[True] * model.within_[of[i]] if team[i] == team[j] else mean[False] * model.between_[of[i], of[j]]
                for i, j in pairs
            ]
            log += poisson.logpmf([linked[pair] for pair in pairs], rates).sum()
        logs.append(log)
    return np.reshape(logs, (k,) * 4)


def marginals(joint):
    return np.array([np.moveaxis(softmax(joint), team, 0).sum(axis=(1, 2, 3)) for team in range(4)])


def posterior_by_team(model, network):
    return posterior_by_node(model, network)[network.locate([0, 3, 6, 9])]


def posterior_by_node(model, network):
    state = model.infer(network)
    return state.posterior[state.membership.group]


@pytest.mark.parametrize("k", [2, 3])
def test_posteriors_and_predictions_match_enumeration(tiny, k):
    model = kw.LatentGroups(k, "team", attribute_weight=1, **PLAIN).fit(tiny)
    expected = marginals(log_joint(model, tiny, with_links=False))
    np.testing.assert_allclose(posterior_by_team(model, tiny), expected, atol=1e-9)
    predicted = model.predict(tiny).probabilities[tiny.locate([2, 5, 8, 11])]
    np.testing.assert_allclose(predicted, expected @ model.type_classes_, atol=1e-6)


@pytest.mark.parametrize("coupled", [False, True])
def test_link_terms_match_enumeration_of_every_pair(tiny, coupled):
    """Exact while only links inside groups depend on the types; otherwise a fixed point of mean field."""
    between = [[1.4, 0.8], [0.8, 1.1]] if coupled else np.ones((2, 2))
    model = kw.LatentGroups(2, "team", soft=0, link_weight=1, attribute_weight=1, degrees=False).fit(tiny)
    model.type_values_ = np.array([[0.6, 0.4, 0.4, 0.3, 0.3], [0.4, 0.6, 0.3, 0.4, 0.3]])
    model.within_, model.between_ = np.array([1.3, 0.6]), np.array(between)
    joint, posterior = log_joint(model, tiny, with_links=True), posterior_by_team(model, tiny)
    expected = marginals(joint)
    if coupled:
        for team in range(4):
            averaged = np.moveaxis(joint, team, 0)
            for other in np.delete(posterior, team, axis=0)[::-1]:
                averaged = averaged @ other
            expected[team] = softmax(averaged)
    assert np.abs(expected - marginals(log_joint(model, tiny, with_links=False))).max() > 0.1
    np.testing.assert_allclose(posterior, expected, atol=2e-3)


@pytest.mark.parametrize("smoothing", [0, 1])
def test_the_likelihood_never_falls(smoothing):
    rng = np.random.default_rng(0)
    data = GroupCounts(rng.poisson(rng.gamma(0.5, 2, (80, 7))).astype(float), [3, 4], smoothing)
    start = Types(rng.dirichlet(np.ones(4)), data.normalised(rng.random((4, 7))))
    objectives = [objective for _, objective in islice(em_steps(data, start), 200)]
    direct = np.log((start.values ** data.counts[:, None]).prod(axis=2) @ start.shares).sum()
    assert objectives[0] == pytest.approx(direct + data.log_prior(start))
    assert np.diff(objectives).min() > -1e-7 and objectives[-1] > objectives[0] + 50


@pytest.mark.parametrize("settings", [{"k": 3, **PLAIN}, {"k": 3, "published": True, "groups": "modularity"}])
def test_planted_types_and_their_class_shares_are_recovered(settings):
    planted = np.array([[0.95, 0.05], [0.5, 0.5], [0.05, 0.95]])
    drawn = kw.generate(4500, 30_000, types=planted, inside=0.85, shown=1, seed=1)
    network = drawn.network()
    model = kw.LatentGroups(**settings).fit(network)
    share = model.type_classes_[:, model.classes_.to_list().index("c1")]
    np.testing.assert_allclose(np.sort(share), planted[:, 1], atol=0.04)
    found = np.argsort(np.argsort(share))[posterior_by_node(model, network).argmax(axis=1)]
    assert (found[network.locate(drawn.truth["id"])] == drawn.truth["type"].to_numpy()).mean() > 0.95


@pytest.mark.parametrize("size", [30, 300])
def test_within_four_points_of_knowing_the_types(size):
    drawn = kw.generate(3000, 30_000, types=PURE, group_size=size, seed=2)
    hidden = drawn.truth.filter(drawn.nodes["label"].is_null())
    ceiling = (hidden["label"] == "c" + hidden["type"].cast(pl.String)).mean()
    assert accuracy(kw.classify(drawn.network(), "lgm"), drawn.truth) > ceiling - 0.04


def test_link_terms_type_the_groups_that_have_no_label():
    drawn = kw.generate(3000, 20_000, types=PURE, affinity=0.8, shown=0.02, seed=1)
    network = drawn.network()
    without, chosen = (kw.LatentGroups(regroup=0, link_weight=weight).fit(network) for weight in (0, None))
    assert chosen.settings_["link_weight"] > 0
    assert accuracy(chosen.predict(network), drawn.truth) > max(
        0.85, accuracy(without.predict(network), drawn.truth) + 0.1
    )


def test_soft_membership_mixes_in_the_groups_across_a_border():
    cliques = " ".join(f"{s}{i}-{s}{j}" for s in "ab" for i, j in combinations(range(6), 2))
    network = sketch(f"{cliques} u-a0 u-a1 u-a2 u-b0 a0=a1=a2=a3=a4=A b0=b1=b2=b3=b4=B")
    hard, soft = (probabilities(kw.classify(network, kw.LatentGroups(**PLAIN | {"soft": s})))[:, 0] for s in (0, 0.8))
    assert hard[2] == pytest.approx(hard[0])  # the rows are a5, b5 and u
    assert soft[2] == pytest.approx(0.8 * soft[0] + 0.2 * soft[1], abs=1e-6)


def test_regrouping_moves_a_border_node_to_the_group_of_its_class():
    cliques = " ".join(f"{s}{i}-{s}{j}" for s in "ab" for i, j in combinations(range(8), 2))
    network = sketch(f"{cliques} u-a0 u-a1 u-a2 u-b0 u-b1 a0=a1=a2=a3=a4=A u=b0=b1=b2=b3=b4=B")
    for regroup, mate in ((0, "a0"), (1, "b0")):
        group = kw.LatentGroups(**PLAIN | {"regroup": regroup}).fit(network).infer(network).membership.group
        assert len(set(group[network.locate(["u", mate])])) == 1 and group.max() == 1


def test_the_published_setting_is_spectral_groups_and_plain_em():
    network = kw.generate(300, 1500, classes=3, shown=0.5).network()
    model = kw.LatentGroups(published=True).fit(network)
    assert model.grouping == "spectral" and model.settings_["k"] == 3
    assert not any(model.settings_[name] for name in ("soft", "link_weight", "regroup", "smoothing"))
    assert kw.LatentGroups("2C", published=True).fit(network).type_classes_.shape == (6, 3)


@pytest.fixture(scope="module")
def described():
    """Attributes that follow the group's type, with a third of each missing."""
    drawn, rng = kw.generate(1500, 10_000, types=PURE, shown=0.05, seed=4), np.random.default_rng(0)
    type_ = drawn.truth["type"].to_numpy()
    colour = np.array(["red", "green", "blue"])[np.where(rng.random(1500) < 0.7, type_, rng.integers(3, size=1500))]
    truth = drawn.truth.with_columns(colour=colour, age=40 + 20 * type_ + rng.normal(0, 5, 1500))
    gaps = {name: pl.when(pl.Series(rng.random(1500) > 1 / 3)).then(truth[name]) for name in ("colour", "age")}
    network = kw.Network(drawn.nodes.with_columns(**gaps), drawn.links, attributes=["colour", "age"])
    return network, truth, kw.LatentGroups(regroup=0).fit(network)


def test_attributes_help_and_are_filled_in(described):
    network, truth, model = described
    assert accuracy(model.predict(network), truth) > 0.87
    filled = model.fill_in(network).join(truth, on="id")
    colours, ages = (filled.filter(attribute=name) for name in ("colour", "age"))
    assert len(colours) == network.column("colour").null_count()
    assert (colours["value"] == colours["colour"]).mean() > 0.75  # the commonest gives under 0.55
    assert colours["probability"].mean() == pytest.approx(0.8, abs=0.06)
    low, high = (ages["value"].str.extract(pattern).cast(float) for pattern in (r"\((.*),", r" (.*)\]"))
    assert ((low < ages["age"]) & (ages["age"] <= high)).mean() > 0.3  # one of five ranges


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_matrix_counts_as_its_fullest_columns_would(form, tmp_path):
    drawn, rng = kw.generate(900, 6000, types=PURE, shown=0.02, seed=4), np.random.default_rng(0)
    matrix = np.zeros((900, 300))
    matrix[:, 297:] = rng.random((900, 3)) < 0.2 + 0.6 * drawn.truth["type"].to_numpy()[:, None]
    columns = pl.DataFrame(matrix[:, 297:])
    named = kw.Network(drawn.nodes.hstack(columns), drawn.links, attributes=columns.columns)
    network = drawn.network(attributes=form(matrix))
    kw.LatentGroups(2, **PLAIN).fit(network).save(tmp_path / "model")
    model = kw.load(tmp_path / "model")
    ours, expected, without = (
        model.predict(network),
        *(kw.classify(n, "lgm", k=2, **PLAIN) for n in (named, drawn.network())),
    )
    np.testing.assert_allclose(probabilities(ours), probabilities(expected), atol=0.02)
    assert accuracy(ours, drawn.truth) > accuracy(without, drawn.truth) + 0.1
    with pytest.raises(kw.InputError, match="matrix of 300 attributes, not 5"):
        model.predict(drawn.network(attributes=form(matrix[:, :5])))


def test_attributes_that_follow_other_things_than_the_labels_do_no_harm():
    drawn, rng = kw.generate(1500, 12_000, types=PURE, shown=0.3, seed=1), np.random.default_rng(0)
    dialect = rng.integers(8, size=50)[drawn.truth["group"].to_numpy()]
    words = rng.random((1500, 100)) < rng.choice([0.05, 0.95], (8, 100))[dialect]
    plain, wordy = (kw.classify(drawn.network(attributes=given), "lgm", k=2, **PLAIN) for given in (None, words))
    assert accuracy(wordy, drawn.truth) > accuracy(plain, drawn.truth) - 0.03


def test_a_level_that_wins_only_with_link_terms_is_found():
    """Small groups that link by type lie in large ones that are mostly of one type. Few small ones have a label."""
    drawn = kw.generate(2400, 20_000, types=PURE, group_size=8, inside=0.35, affinity=0.7, shown=0.1, seed=1)
    network, small = drawn.network(), np.empty(2400, np.int32)
    small[network.locate(drawn.truth["id"])] = drawn.truth["group"]
    kind = np.empty(small.max() + 1, np.int32)
    kind[drawn.truth["group"]] = drawn.truth["type"]
    large = np.where(np.arange(len(kind)) % 6, kind, 1 - kind)[small]
    levels = [Membership(ties_of(network), renumbered(group), True) for group in (large, small)]
    start = Hyperparameters(2, 0.0, 0.0, 1.0, 0, 1.0, None, 0)
    for settings, expected in ((["level"], 0), (["level", "link_weight"], 1)):
        assert select_settings(start, settings, levels, network.labels, network.nodes.keys)[1] is levels[expected]


def test_a_saved_model_keeps_its_attributes(described, tmp_path):
    network, _, model = described
    model.save(tmp_path / "model")
    assert kw.load(tmp_path / "model").fill_in(network).equals(model.fill_in(network))
    assert b"green" not in (tmp_path / "model").read_bytes()


def test_a_format_1_file_with_attributes_gives_what_it_gave():
    folder = Path(__file__).parents[1] / "fixtures" / "models"
    tables = (pl.read_csv(folder / "rich" / f"{name}.csv") for name in ("nodes", "links", "shared"))
    network = kw.Network(*tables, True, ["x", "y", "town"])
    ours = kw.load(folder.parent / "latent_groups" / "attributes.kinwise").predict(network).to_polars()
    np.testing.assert_allclose(
        ours["p_yes"], pl.read_csv(folder.parent / "latent_groups" / "attributes.csv")["p_yes"], atol=1e-5
    )


def test_attributes_may_be_absent_from_another_network_but_not_change_kind(described):
    model = described[2]
    assert probabilities(model.predict(sketch("a-u a=c1")))[0, 1] > 0.6
    nodes = pl.DataFrame({"id": ["a", "u"], "label": ["c1", None], "age": ["old", "young"]})
    with pytest.raises(kw.InputError, match="'age' holds text here"):
        model.predict(kw.Network(nodes, pl.DataFrame({"source": ["a"], "target": ["u"]}), attributes=["age"]))


@pytest.mark.parametrize("degrees", [True, False])
def test_held_out_links_outscore_random_pairs(degrees):
    drawn = kw.generate(600, 3300, seed=1)
    links = drawn.links.sample(fraction=1, shuffle=True, seed=0)
    network = kw.Network(drawn.nodes, links[300:])
    model = kw.LatentGroups(degrees=degrees, **PLAIN).fit(network)
    everyone = model.score_links(network, *map(pl.Series, np.triu_indices(600, 1)))
    held = model.score_links(network, links["source"][:300], links["target"][:300])
    assert roc_auc_score(np.arange(300 + len(everyone)) < 300, np.r_[held, everyone]) > 0.85
    assert -np.log1p(-everyone).sum() == pytest.approx(3000, rel=0.02)
    with pytest.raises(kw.InputError, match="2 sources but 1 targets"):
        model.score_links(network, [1, 2], [3])


def test_types_carry_over_to_a_network_with_few_labels():
    old, new = (kw.generate(n, 10 * n, types=PURE, shown=s, seed=n) for n, s in ((900, 1), (1500, 0.1)))
    assert accuracy(kw.LatentGroups().fit(old.network()).predict(new.network()), new.truth) > 0.8


def test_link_rates_are_dropped_where_the_new_labels_speak_against_them():
    old, new = (kw.generate(1500, 12_000, types=PURE, affinity=0.9, inside=0.7, shown=s, seed=1) for s in (0.03, 0.2))
    model = kw.LatentGroups(soft=0, regroup=0, level="links").fit(old.network())
    assert model.settings_["link_weight"] > 0
    model.settings_["link_weight"], model.between_ = 1.0, np.array([[0.2, 1.8], [1.8, 0.2]])
    assert accuracy(model.predict(new.network()), new.truth) > 0.85
    assert accuracy(model.set_params(link_weight=1).predict(new.network()), new.truth) < 0.75


def test_an_attribute_that_follows_groups_and_not_types_is_filled_in():
    drawn = kw.generate(900, 7000, types=PURE, seed=1)
    truth = drawn.truth.with_columns(branch=pl.format("b{}", "group"))
    nodes = drawn.nodes.with_columns(branch=pl.when(pl.col("id") % 3 > 0).then(truth["branch"]))
    network = kw.Network(nodes, drawn.links, attributes=["branch"])
    filled = kw.LatentGroups(2, **PLAIN).fit(network).fill_in(network).join(truth, on="id")
    assert len(filled) == 300 and (filled["value"] == filled["branch"]).mean() > 0.95


def test_running_out_of_steps_warns():
    with pytest.warns(kw.ConvergenceWarning, match="steps"):
        kw.LatentGroups(steps=2, **PLAIN).fit(kw.generate(300).network())


@pytest.mark.parametrize(
    "settings",
    [
        {"k": 0},
        {"k": "3C"},
        {"soft": 2},
        {"regroup": 0.5},
        {"level": "x"},
        {"published": "no"},
        {"groups": 3},
        {"steps": 0},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(kw.InputError, match=next(iter(settings))):
        kw.LatentGroups(**settings).fit(sketch("a-b a=A b=B"))


def test_the_table_is_unsure_between_types_that_the_labels_cannot_tell_apart():
    table = group_table(kw.generate(1500, 12_000, shown=1, seed=1).network(), k=8)
    assert table.groups["probability"].mean() < 0.8


def test_table_one_describes_the_planted_types():
    drawn = kw.generate(1500, 12_000, types=PURE, shown=0.5, seed=3)
    table = group_table(drawn.network(), k=2)
    rows = table.to_polars()
    assert rows["id"].equals(drawn.nodes["id"]) and table.groups["nodes"].is_sorted(descending=True)
    assert table.types["groups"].sum() == 50 and table.types["labelled"].sum() == 750
    for row in table.types.iter_rows(named=True):
        members = drawn.truth.filter(rows["type"] == row["type"])
        assert len(members) == row["nodes"] and set(map(int, row["samples"])) < set(members["id"])
        assert row["p_c1"] == pytest.approx((members["label"] == "c1").mean(), abs=0.04)
