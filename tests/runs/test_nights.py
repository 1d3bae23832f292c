"""The simulation of benchmarks/nights.py, with each kind of night once."""

import pytest

from benchmarks.nights import BAD_NIGHTS, THIRTY_NIGHTS, simulate


@pytest.mark.slow
def test_the_nightly_gates_stop_each_bad_night_and_no_id_goes_astray(spark, tmp_path):
    kinds = ["first", "wrong merge", "repair", *BAD_NIGHTS, "erasure", "two writers"]
    assert {*kinds, "ordinary"} == set(THIRTY_NIGHTS)
    nights = list(simulate(spark, tmp_path, kinds, keep_runs=1))
    assert [night.kind for night in nights if night.stopped_by] == list(BAD_NIGHTS)
    assert [bool(night.files_with_erased_ids) for night in nights[-2:]] == [True, False]
