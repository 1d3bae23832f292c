"""Reading a job's pairs under Splink's names, and judged pairs whose record is gone."""

from argparse import Namespace

import pytest

import spark_clustereval as ce
from spark_clustereval.cli.pair_files import read_answered_pairs, read_scored_pairs
from spark_clustereval.sources.reading import Reader
from spark_clustereval.sources.source import Source
from tests.support.jobs import fails, metric_values, run


@pytest.mark.slow
def test_files_with_splink_s_columns(spark, tmp_path):
    def read(function, name, text, *more):
        (tmp_path / name).write_text(text)
        source = Source(str(tmp_path / name), None, role="pairs")
        return function(Reader(spark), source, Namespace(id_col=["uid"]), *more)

    header = "UID_L;uid_r;Match_Probability"
    pairs = read(read_scored_pairs, "a.csv", f"Tonight\n{header}\n007;8;0,5\n")
    assert [tuple(row) for row in pairs.collect()] == [("007", "8", 0.5)]
    with pytest.raises(ce.InputError, match="'high'"):
        read(read_scored_pairs, "b.csv", f"{header}\n7;8;high\n")
    with pytest.raises(ce.InputError, match="'id_l' is not in the header"):
        read(read_scored_pairs, "c.csv", "a,b,score\n7,8,1\n")
    text = "uid_l,uid_r,clerical_match_score\n007,8,1\n"
    assert tuple(read(read_answered_pairs, "d.csv", text, "match").first()) == ("007", "8", "1")


@pytest.mark.slow
def test_the_job_leaves_out_judged_pairs_whose_record_is_gone(spark, tmp_path, capsys):
    (tmp_path / "rows.csv").write_text("id,prediction\na,0\nb,0\nc,1\n")
    (tmp_path / "judged.csv").write_text("l,r,said\na,b,yes\nb,c,yes\na,gone,yes\n")
    options = {"input": tmp_path / "rows.csv", "id_col": "id", "output": tmp_path / "out"}
    message = fails(capsys, "evaluate", missing_records="drop", label_col="id", **options)
    assert "needs --truth-match-col" in message
    options |= {"truth": tmp_path / "judged.csv", "truth_pairs": "l,r", "truth_match_col": "said"}
    run("evaluate", missing_records="drop", gates="n_pairs_without_record <= 1", **options)
    values = metric_values(spark, tmp_path / "out")
    assert (values["judged_recall"], values["n_pairs_without_record"]) == (0.5, 1)
