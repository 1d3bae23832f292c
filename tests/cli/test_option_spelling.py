"""An error names an option as Python does, and only a job names it as a flag."""

import argparse
import ast
import re
from pathlib import Path

import pytest

import spark_clustereval as ce
from spark_clustereval.cli.parser import Parser, as_flag
from spark_clustereval.errors import option_text
from tests.support.jobs import fails


def test_write_run_leaves_the_words_of_an_error_alone(spark, tmp_path):
    df = spark.createDataFrame([("NA", "a"), ("x", "a")], ["--trial", "label"])
    evaluation = ce.Evaluation(df, cluster_col="--trial", label_col="label")
    with pytest.raises(ce.InputError) as failure:
        ce.write_run(spark, evaluation, output=tmp_path, dataset="d")
    message = str(failure.value)
    assert message.startswith("Column '--trial' holds the text 'NA'")
    assert message.endswith(
        "noise_label=['NA'], or noise_label=[] if every value is a real cluster."
    )


def test_a_job_names_flags_and_leaves_the_columns_alone(spark, tmp_path, capsys):
    (tmp_path / "rows.csv").write_text("noise_label,label\nNA,a\nx,a\n")
    given = {"input": tmp_path / "rows.csv", "label_col": "label", "output": tmp_path / "out"}
    message = fails(capsys, "evaluate", cluster_col="noise_label", **given)
    assert message.startswith("Column 'noise_label' holds the text 'NA'")
    assert "--noise-label NA, or --noise-label none if every value" in message
    assert option_text("noise_label", []) == "noise_label=[]"


@pytest.mark.parametrize(
    ("name", "value", "flag"),
    [
        ("noise_label", ["<NA>", -1], "--noise-label '<NA>,-1'"),
        ("noise_label", [], "--noise-label none"),
        ("trial", True, "--trial"),
        ("higher_is_closer", False, "--higher-is-closer false"),
        ("dataset", "a b", "--dataset 'a b'"),
    ],
)
def test_a_flag_in_an_error_can_be_pasted(name, value, flag):
    parser = Parser("job", None)
    parser.add_declared(parser.add_flags_under("options"), name)
    assert as_flag(parser.parse([]), name, value) == flag


def test_flags_that_have_other_names():
    options = argparse.Namespace(output_schema=None, features_col=None, feature_cols=["x"])
    assert as_flag(options, "schema", ...) == "--output-schema"
    assert as_flag(options, "features_col", ...) == "--feature-cols"
    assert as_flag(options, "staging", "tmp") == "staging='tmp'"


def test_no_error_of_the_library_spells_out_a_flag():
    package = Path(ce.__file__).parent
    for path in package.rglob("*.py"):
        if path.relative_to(package).parts[0] in ("cli", "sources"):
            continue
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Raise):
                assert not re.search(r"--[a-z]", ast.unparse(node)), f"{path}:{node.lineno}"
