"""Values whose spelling matters, in flags and in a config. No Spark is needed."""

from datetime import datetime, timezone

import pytest

from spark_clustereval import InputError
from spark_clustereval.cli import flags
from spark_clustereval.cli.parser import Parser
from spark_clustereval.options import LabelArguments
from tests.support.jobs import fails

LISTS_OF_IDS = ["noise_label", "missing_label"]


@pytest.fixture
def parse(tmp_path):
    def parsed(*arguments, config=""):
        parser = Parser("job", None)
        flags.add_source(parser, "input", "rows")
        flags.add_label_options(parser, LabelArguments)
        flags.add_output_options(parser)
        (tmp_path / "config.yaml").write_text(config)
        return vars(parser.parse([f"--config={tmp_path}/config.yaml", *arguments]))

    return parsed


@pytest.mark.parametrize("key", LISTS_OF_IDS)
def test_an_empty_list_differs_from_none_given(parse, key):
    flag = "--" + key.replace("_", "-")
    assert parse()[key] is None
    for text, expected in {"none": [], "None": ["None"], "": [""], "-1,-2": ["-1", "-2"]}.items():
        assert parse(flag, text, config=f"{key}: 7")[key] == expected
    in_yaml = {"[]": [], "none": [], "None": ["None"], '""': [""], "": None, "null": None}
    for text, expected in in_yaml.items():
        assert parse(config=f"{key}: {text}")[key] == expected


def test_null_in_quotes_is_a_value(parse):
    in_yaml = {'"null"': ["null"], "'~'": ["~"], "[NA, null]": ["NA", "null"], "null": None}
    for text, expected in in_yaml.items():
        assert parse(config=f"input_null: {text}")["input_null"] == expected
    with pytest.raises(InputError, match="Unknown key 'inptu'"):
        parse(config="inptu:")


def test_a_new_baseline_is_only_a_flag_and_never_a_trial(parse, capsys):
    with pytest.raises(InputError, match="Give the flag --new-baseline"):
        parse(config="new-baseline: true")
    assert parse("--new-baseline")["new_baseline"]
    both = {"new_baseline": True, "trial": True}
    assert "only one of" in fails(capsys, "evaluate", input="a", output="b", **both)


def test_a_time_without_an_offset_is_in_utc(parse):
    for text in (
        "2026-05-01",
        "2026-05-01 00:00:00",
        "2026-05-01T00:00Z",
        "2026-05-01T02:00+02:00",
    ):
        assert parse("--as-of", text)["as_of"] == datetime(2026, 5, 1, tzinfo=timezone.utc)
    with pytest.raises(InputError, match="--as-of"):
        parse("--as-of", "yesterday")
