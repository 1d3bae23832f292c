"""The job `thresholds` with rules and link errors, and a night from its clusters to lasting ids."""

from itertools import combinations

import openpyxl
import pandas as pd
import pytest

import spark_clustereval as ce
from spark_clustereval.pairs.stored_clusters import stored_clusters
from tests.support.jobs import fails, run

# As the names of clusters, most of these would be taken for noise or refused as ambiguous.
ODD_IDS = ["-1", "-2.0", "-7", "-001", "-1_the", "NA", "null", " ", "~NA", "~~NA", "1", "007"]


def save(path, rows, columns):
    pd.DataFrame(rows, columns=columns.split()).to_csv(path, index=False)
    return path


def stored(output, table, run_id):
    rows = pd.read_parquet(output / table)
    return rows[rows.run_id == run_id]


def groups(clusters):
    return sorted("".join(sorted(ids)) for _, ids in clusters.groupby("cluster").id)


def test_no_stored_name_of_a_cluster_is_mistaken(spark):
    df = spark.createDataFrame([(name, name) for name in ODD_IDS], "id string, name string")
    clusters = stored_clusters(df.coalesce(1), "id", "name").localCheckpoint()
    names = dict(clusters.collect())
    assert (names["-1"], names["NA"], names["~NA"], names["007"]) == ("~-1", "~NA", "~~NA", "007")
    scores = ce.bcubed(clusters.selectExpr("cluster AS prediction", "7 AS label"))
    assert (scores["n_clusters"], scores["n_unclustered"]) == (len(ODD_IDS), 0)


@pytest.mark.slow
def test_a_night_from_splinks_pairs_to_the_ids_that_the_records_would_get(spark, tmp_path):
    people = [("a", "-1", 1), ("b", "-1", 1), ("a", "007", 2), ("b", "NA", 2), ("b", "x", 3)]
    records = save(tmp_path / "records.csv", people, "source_dataset unique_id prediction")
    pairs = save(
        tmp_path / "pairs.csv",
        [
            ("a", "-1", "b", "-1", 0.99),
            ("a", "007", "b", "NA", 0.95),
            ("a", "007", "b", "x", 0.92),
            ("a", "-1", "b", "x", 0.2),
        ],
        "source_dataset_l unique_id_l source_dataset_r unique_id_r match_probability",
    )
    output = tmp_path / "results"
    ids = {"input": records, "id_col": "source_dataset,unique_id"}
    place = {"output": output, "dataset": "people"}
    run("assign_ids", run_id="own", new_baseline=True, **ids, **place)
    flags = {"pairs": pairs, "thresholds": 0.9, "one_per": "source_dataset", "tables": "clusters"}
    run("thresholds", run_id="clusters-2", **flags, **ids, **place)
    # Another run's clusters, which must not be read.
    other = stored(output, "clusters", "clusters-2").assign(run_id="other", cluster="one")
    (output / "clusters" / "run_key=rother").mkdir()
    other.drop(columns="run_key").to_parquet(output / "clusters" / "run_key=rother" / "a.parquet")
    run(
        "assign_ids",
        input=output / "clusters",
        input_where="run_id = 'clusters-2'",
        cluster_col="cluster",
        id_col="id",
        run_id="ids-2",
        gates="changed_id_share <= 0, n_new_ids <= 0",
        **place,
    )
    own, chained = (stored(output, "id_registry", name) for name in ("own", "ids-2"))
    assert len(chained) == len(people)
    assert dict(zip(chained.record, chained.entity_id, strict=True)) == dict(
        zip(own.record, own.entity_id, strict=True)
    )
    clusters = stored(output, "clusters", "clusters-2")
    assert (set(clusters.clustering), set(clusters.parameter)) == ({"match_probability"}, {0.9})


@pytest.fixture
def chain(tmp_path):
    """The scores join a, b, c and d, of which only a and b are one person. So are all of e to l."""
    labels = dict(zip("abcd", "ppqr", strict=True)) | dict.fromkeys("efghijkl", "s")
    rows = [(name, label, 5 if name in "ac" else ord(name)) for name, label in labels.items()]
    scored = [("a", "b", 0.99, 0), ("b", "c", 0.95, 1), ("c", "d", 0.92, 1), ("e", "f", 0.3, 0)]
    return {
        "input": save(tmp_path / "records.csv", rows, "id person prediction"),
        "pairs": save(tmp_path / "pairs.csv", scored, "id_l id_r score match_key"),
        "id_col": "id",
        "thresholds": 0.9,
        "output": tmp_path / "results",
    }


@pytest.mark.slow
def test_decisions_reach_every_table_and_the_report(spark, chain, tmp_path):
    answers = [("c", "a", "no"), ("k", "l", "yes"), ("a", "gone", "yes")]
    run(
        "thresholds",
        decisions=save(tmp_path / "decisions.csv", answers, "one two same"),
        decisions_pairs="one,two",
        decisions_match_col="same",
        missing_records="drop",
        label_col="person",
        tables="clusters,link_errors,suspect_clusters",
        by="match_key",
        report=tmp_path / "page.html",
        run_id="r",
        **chain,
    )
    output = chain["output"]
    assert groups(stored(output, "clusters", "r")) == ["ab", "cd", *"efghij", "kl"]
    assert set(stored(output, "suspect_clusters", "r").cluster) == {"a", "c", "k"}
    errors = stored(output, "link_errors", "r")
    never_scored = len(list(combinations("efghijkl", 2))) - 2
    assert dict(zip(errors.cause, errors.n_pairs, strict=True)) == {
        "never_scored": never_scored,
        "scored_too_low": 1,
        "kept_apart": 0,
        "wrong_link": 1,
        "joined_through_others": 0,
    }
    assert list(errors.by_values.dropna()) == ['{"match_key": "0"}', '{"match_key": "1"}']
    assert set(errors.parameter) == {0.9}
    assert "were never scored, so look at the blocking" in (tmp_path / "page.html").read_text()


@pytest.mark.slow
def test_degrees_are_decisions_beside_judged_pairs_too(spark, chain, tmp_path):
    degrees = save(tmp_path / "degrees.csv", [("k", "l", 0.8)], "id_l id_r clerical_match_score")
    judged = save(tmp_path / "judged.csv", [("a", "b", "yes")], "id_l id_r match")
    truth = {"truth": judged, "truth_pairs": "id_l,id_r", "truth_match_col": "match"}
    run("thresholds", decisions=degrees, tables="clusters", run_id="r", **truth, **chain)
    assert "kl" in groups(stored(chain["output"], "clusters", "r"))


@pytest.mark.slow
def test_a_filled_in_review_sheet_is_decisions(spark, chain, tmp_path):
    sheet = tmp_path / "review.xlsx"
    same = {name: chain[name] for name in ("input", "id_col", "output")}
    run("review", show_cols="person", sheet=sheet, size=5, **same)
    book = openpyxl.load_workbook(sheet)
    # Only a and c share a cluster in the column prediction.
    book.active["B2"] = "no"
    book.save(sheet)
    run("thresholds", decisions=sheet, tables="clusters", run_id="r", **chain)
    assert groups(stored(chain["output"], "clusters", "r")) == ["ab", "cd", *"efghijkl"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"tables": "link_errors"}, "needs every record's class"),
        ({"tables": "link_errors", "label_col": "person", "design": "uniform"}, "a sample of"),
        ({"by": "match_key"}, "--by needs --tables link_errors"),
        ({"missing_records": "drop"}, "--missing-records needs --decisions"),
        ({"decisions_where": "true"}, "--decisions-where needs --decisions"),
        ({"decisions": "d.csv", "decisions_pairs": "a"}, "the columns of both ids"),
    ],
)
def test_flags_that_cannot_be_met(spark, chain, capsys, flags, message):
    assert message in fails(capsys, "thresholds", **chain, **flags)
