"""Every model and the groups, on Spark and on one machine."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from spark.agreeing import assert_same_prediction, rich_tables

import kinwise as kw
from kinwise.groups import find_groups
from kinwise.models.registry import MODELS, model_class

pytestmark = pytest.mark.spark


def twins(spark, blocks, *tables, **options):
    spark.conf.set("spark.kinwise.blocks", str(blocks))
    return kw.Network(*tables, spark=spark, **options), kw.Network(*tables, **options)


def plain_tables():
    drawn = kw.generate(200, 800, shown=0.3, seed=4)
    return drawn.nodes, drawn.links


@pytest.fixture(scope="module")
def plain(cluster):
    return twins(cluster, 2, *plain_tables())


@pytest.mark.parametrize("model", MODELS)
def test_a_model_agrees_or_says_at_once_that_it_stays_local(spark, plain, model):
    if model_class(model).local_only:
        with pytest.raises(kw.InputError, match="one machine"):
            kw.classify(plain[0], model)
    else:
        assert_same_prediction(*(kw.classify(network, model) for network in plain))


@pytest.mark.parametrize("model", ["shrinkage", "wvrn"])
def test_kinds_directions_weights_dates_and_memberships(spark, model):
    nodes, links, shared = rich_tables()
    networks = twins(spark, 1, nodes, links.drop("kind"), shared.drop("kind"), directed=True)
    assert_same_prediction(*(kw.classify(network.as_of(2023), model) for network in networks))


@pytest.mark.parametrize("blocks", [1, 2, 5])
def test_groups_are_identical(spark, plain, blocks):
    nodes, links, shared = rich_tables()
    networks = plain if blocks == 2 else twins(spark, blocks, nodes, links.drop("kind"), shared)
    ours, local = (find_groups(network) for network in networks)
    np.testing.assert_array_equal(ours.levels, local.levels)


def test_spectral_bisection_says_that_it_stays_local(plain):
    with pytest.raises(kw.InputError, match="one machine"):
        find_groups(plain[0], method="spectral")


def test_a_prediction_goes_back_to_spark(spark, plain):
    prediction = kw.classify(plain[0], "local")
    frame = prediction.to_spark()
    assert frame.sparkSession is spark
    assert_frame_equal(pl.DataFrame(frame.toArrow()), prediction.to_polars())
