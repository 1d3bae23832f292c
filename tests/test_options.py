"""The public functions, their docstrings and the flags all follow the options' declarations."""

import doctest
import inspect
from typing import get_args

import pytest

import spark_clustereval as ce
from spark_clustereval import options
from spark_clustereval.app.cli import main
from spark_clustereval.options import OPTIONS
from spark_clustereval.registry import DISTANCES
from spark_clustereval.reporting.plots import Plots

FUNCTIONS = {name: each for name in ce.__all__ if inspect.isfunction(each := getattr(ce, name))}
FUNCTIONS |= {f"plots.{name}": getattr(ce.plots, name) for name in ce.plots.__all__}
FUNCTIONS |= {
    f"{kind.__name__}.{name}": each
    for kind in (ce.Evaluation, Plots)
    for name, each in vars(kind).items()
    if inspect.isfunction(each) and (name[0] != "_" or (kind, name) == (ce.Evaluation, "__init__"))
}
# Where a function cannot do without a column, its default is Spark ML's usual name.
USUAL_NAMES = {"label_col": "label", "features_col": "features", "membership_col": "probability"}
OWN_DEFAULTS = {("sweep", "distance"): None}


def arguments(function):
    return {n: p for n, p in inspect.signature(function).parameters.items() if n != "self"}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_signatures_keep_the_declared_defaults_and_use_every_argument(name):
    body = inspect.getsource(FUNCTIONS[name]).rpartition('"""')[2]
    for argument, found in arguments(FUNCTIONS[name]).items():
        assert argument in body
        if argument in OPTIONS and found.default is not found.empty:
            declared = OWN_DEFAULTS.get((name, argument), OPTIONS[argument].default)
            assert found.default in (declared, USUAL_NAMES.get(argument, declared)), argument


def test_an_evaluation_takes_every_option_and_a_labelled_function_takes_a_truth():
    declared = {*options.LabelOptions.declared(), *options.SilhouetteOptions.declared()}
    assert set(arguments(ce.evaluate)) == declared | {"df", "truth", "metrics"}
    assert set(arguments(ce.Evaluation.__init__)) == {*arguments(ce.evaluate), "staging"}
    for name, function in FUNCTIONS.items():
        assert "label_col" not in arguments(function) or "truth" in arguments(function), name
    assert get_args(options.Distance) == tuple(DISTANCES)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_docstring_explains_each_argument_and_has_an_example(name):
    text = inspect.getdoc(FUNCTIONS[name])
    assert text.partition("\n")[0].endswith(".")
    assert [
        argument for argument in arguments(FUNCTIONS[name]) if f"{argument}: " not in text
    ] == []
    (example, *_) = doctest.DocTestParser().get_examples(text)
    compile(example.source, name, "exec")


def test_every_option_is_a_flag_with_its_help(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")
    for job in ("evaluate", "compare", "thresholds"):
        with pytest.raises(SystemExit):
            main([job, "--help"])
    text = capsys.readouterr().out
    assert [name for name in OPTIONS if f"--{name.replace('_', '-')} " not in text] == []
    assert OPTIONS["tolerance"].help in text
