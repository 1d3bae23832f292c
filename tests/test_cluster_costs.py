"""The small form of the benchmark that counts what a cluster would pay."""

import inspect

import pytest

import spark_clustereval as ce
from benchmarks.cluster_costs.calls import BY_NAME
from benchmarks.cluster_costs.focused import DRIVER, MAX_TABLES_SHUFFLED, counting_states
from benchmarks.cluster_costs.growth import BASE, too_fast
from benchmarks.cluster_costs.measuring import Measured, measure
from benchmarks.cluster_costs.tables import Shape, Tables
from benchmarks.harness import drain
from spark_clustereval.spark import executors
from tests.support.event_log import Costs, costs_of

pytestmark = pytest.mark.skipif(
    "config.getoption('--runtime') == 'connect'", reason="needs the driver's JVM"
)
SMALL = Shape(rows=1000, clusters=3, partitions=3, width=250, giant=0)
# Each row has its features, their offset, and an id.
SMALL_BYTES = 1000 * (250 * 4 + 4 + 8)


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    shapes = {
        "small": SMALL,
        "base": BASE,
        "grown": Shape(rows=4 * BASE.rows, clusters=4 * BASE.clusters, partitions=8),
        "few clusters": Shape(rows=50_000, clusters=50, partitions=2, width=16, giant=0),
        # The samples of so many clusters would hold all rows of a smaller table.
        "many clusters": Shape(rows=200_000, clusters=5000, partitions=2, width=128, giant=0),
    }
    return {name: Tables(shape, folder) for name, shape in shapes.items()}


def test_every_public_call_has_a_row():
    functions = {name for name in ce.__all__ if inspect.isfunction(getattr(ce, name))}
    expected = {*functions, *ce.ml.__all__, "plots", "history"}
    assert {name.partition(":")[0] for name in BY_NAME} == expected


def test_the_log_gives_the_costs_of_work_whose_costs_are_known(spark, tables):
    stored = tables["small"].points
    df = stored.read(spark, ["id", "features"])

    def costs(work):
        return costs_of(spark, work, {stored.folder: stored.rows}, partitions=4)

    read_twice = costs(lambda: drain(df.union(df)))
    assert (read_twice.jobs, read_twice.scans, read_twice.shuffled) == (1, 2, 0)
    assert read_twice.to_driver == 0

    spread = costs(lambda: drain(df.repartition("id")))
    assert spread.shuffled == pytest.approx(SMALL_BYTES, rel=0.1)
    assert spread.sent == pytest.approx(spread.shuffled / 3, rel=0.01)
    assert spread.received == pytest.approx(spread.shuffled / 4, rel=0.2)
    assert spread.unspread == 0
    assert costs(lambda: drain(df.repartition(1))).unspread == spread.shuffled

    collected = costs(df.toPandas)
    assert collected.to_driver == pytest.approx(SMALL_BYTES, rel=0.05)
    assert spark.conf.get("spark.sql.shuffle.partitions") == "2"


def test_the_states_are_counted_where_they_are_merged(spark, tables):
    with counting_states(ce) as states:
        ce.evaluate(
            tables["small"].points.read(spark, ["prediction", "features"]).repartition(3),
            features_col="features",
            metrics=["sse"],
        )
    assert states[DRIVER] >= 1
    assert max(states.values()) == 3


@pytest.mark.parametrize(
    ("direction", "change", "is_fault"),
    [
        ("clusters", {"jobs": 4}, True),
        ("partitions", {"scans": 2}, True),
        ("partitions", {"scans": 1.1}, False),
        ("rows", {"shuffled": 10**7, "received": 10**7}, False),
        ("rows", {"shuffled": 10**8}, True),
        ("rows", {"unspread": 10**7}, True),
        ("partitions", {"to_driver": 10**7}, True),
        ("clusters", {"to_driver": 10**7}, False),
    ],
)
def test_only_needless_growth_is_a_fault(direction, change, is_fault):
    base = Measured(Costs(3, 1, *[10**6] * 5), largest_closure=0, table_bytes=1)
    grown = base._replace(costs=base.costs._replace(**change))
    assert any(too_fast(base, grown, direction)) == is_fault


@pytest.mark.parametrize(
    "name",
    ["evaluate:labels", "silhouette", "evaluate", "sample_for_labelling"],
)
@pytest.mark.slow
def test_a_larger_table_costs_no_more_jobs_scans_or_bytes_on_the_driver(spark, tables, name):
    base = measure(spark, BY_NAME[name], tables["base"])
    grown = measure(spark, BY_NAME[name], tables["grown"])
    assert base.costs.scans >= 1
    # These bounds fit the rows too, and a few more clusters add next to nothing.
    assert list(too_fast(base, grown, "partitions")) == []


@pytest.mark.parametrize("clusters", ["few clusters", "many clusters"])
@pytest.mark.parametrize("name", ["cluster_profiles", "silhouette_samples"])
@pytest.mark.slow
def test_the_tables_from_features_shuffle_little(spark, tables, name, clusters):
    assert measure(spark, BY_NAME[name], tables[clusters]).tables_shuffled <= MAX_TABLES_SHUFFLED


@pytest.mark.slow
def test_no_task_of_a_fold_receives_the_states_of_all_partitions(spark):
    rows = spark.range(0, 200, 1, 200)

    # Spark starts a new Python worker after each task that leaves some of its input unread.
    def summarise(batches):
        return bytes(10_000 * sum(batch.num_rows for batch in batches))

    def work():
        executors.fold(rows, summarise, max)

    # One task takes the first 64 states, and its quarter of the shuffle.
    assert costs_of(spark, work, {}, partitions=4).received < 130 * 10_000
