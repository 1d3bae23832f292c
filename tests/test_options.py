"""The public functions, their docstrings and the flags all follow the options' declarations."""

import ast
import dataclasses
import doctest
import importlib
import inspect
import pkgutil
import re
from pathlib import Path
from typing import get_args

import pytest

import spark_clustereval as ce
from spark_clustereval import options
from spark_clustereval.cli import repair
from spark_clustereval.cli.flags import add_output_options
from spark_clustereval.cli.main import JOBS
from spark_clustereval.cli.parser import Parser
from spark_clustereval.definitions import DISTANCES
from spark_clustereval.options import OPTIONS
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
USUAL_NAMES["color_col"] = "prediction"
DEFAULT = " The default is %(default)s."


def arguments(function, own=False):
    """The arguments that `help` shows, or with `own` those that the source spells out."""
    signature = inspect.signature(inspect.unwrap(function) if own else function)
    return {n: p for n, p in signature.parameters.items() if n != "self"}


WITH_OPTIONS = [n for n, each in FUNCTIONS.items() if "options" in arguments(each, own=True)]


@pytest.mark.parametrize("name", WITH_OPTIONS)
def test_a_function_keeps_the_declared_defaults_and_refuses_a_misspelt_option(name):
    function = FUNCTIONS[name]
    written = inspect.unwrap(function)
    taken = written.__globals__[written.__annotations__["options"]].declared
    for option in taken:
        default, declared = arguments(function)[option].default, OPTIONS[option].default
        follows_the_estimator = (name, option, default) == ("sweep", "distance", None)
        usual = (declared, USUAL_NAMES.get(option, declared), inspect.Parameter.empty)
        assert follows_the_estimator or default in usual, option
    option = max(taken, key=len)
    with pytest.raises(TypeError, match=f"argument '{option}x'. Did you mean '{option}'"):
        function(None, **{f"{option}x": 1})


def test_the_library_reads_every_option():
    read = set()
    for file in Path(ce.__file__).parent.rglob("*.py"):
        if file.parent.name == "options":
            continue
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Constant):
                read.add(node.value)
            elif isinstance(node, ast.Attribute):
                read.add(node.attr)
    assert OPTIONS.keys() <= read


def test_options_are_checked_when_they_are_picked_or_replaced_and_never_change():
    arguments = options.EvaluationArguments(beta=-1, label_col="category")
    with pytest.raises(ce.InputError, match="beta must be a positive number"):
        options.LabelOptions.of(arguments)
    labels = options.LabelOptions.of(arguments.replace(beta=2))
    assert (labels.beta, labels.label_col, labels.cluster_col) == (2, "category", "prediction")
    with pytest.raises(ce.InputError, match="unlabelled must be one of"):
        labels.replace(unlabelled="keep")
    with pytest.raises(dataclasses.FrozenInstanceError):
        labels.beta = 3


def test_an_argument_of_one_function_is_not_taken_for_the_option_of_that_name():
    class Linking(options.ClusterArguments):
        threshold: float

    picked = options.EvaluationArguments.of(Linking(threshold=0.9, cluster_col="entity"))
    assert (picked.threshold, picked.cluster_col) == (None, "entity")


def test_the_table_may_be_given_by_name(spark):
    df = spark.createDataFrame([(1, "a")], "prediction int, label string")
    assert ce.Evaluation(df=df, label_col="label").df is df


def test_drift_is_still_the_function_after_every_module_has_been_imported():
    for module in pkgutil.walk_packages(ce.__path__, "spark_clustereval."):
        importlib.import_module(module.name)
    assert inspect.isfunction(ce.drift)


def test_an_evaluation_takes_every_option_and_a_labelled_function_takes_a_truth():
    assert set(arguments(ce.Evaluation.__init__)) == {*arguments(ce.evaluate), "staging"}
    assert {*options.LabelOptions.declared, *options.SilhouetteOptions.declared} < set(
        arguments(ce.evaluate)
    )
    for name, function in FUNCTIONS.items():
        assert "label_col" not in arguments(function) or "truth" in arguments(function), name
    assert get_args(options.Distance) == tuple(DISTANCES)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_docstring_explains_each_argument_and_has_an_example(name):
    text = inspect.getdoc(FUNCTIONS[name])
    assert text.partition("\n")[0].endswith(".")
    section = text.partition("\nArgs:\n")[2].partition("\nExample:")[0]
    assert re.findall(r"^    (\w+): \S", section, re.MULTILINE) == list(arguments(FUNCTIONS[name]))
    (example, *_) = doctest.DocTestParser().get_examples(text)
    compile(example.source, name, "exec")


def test_every_option_that_a_flag_can_give_is_one():
    flags = {}
    for job in JOBS.values():
        job.add_options(parser := Parser("job", None))
        add_output_options(parser)
        flags |= {action.dest: action for action in parser._actions}
    repair.add_options(parser := Parser("repair", None))
    flags |= {action.dest: action for action in parser._actions}
    for name, declared in OPTIONS.items():
        if declared.parse is not None:
            assert flags[name].option_strings == [f"--{name.replace('_', '-')}"]
    assert flags["tolerance"].help == OPTIONS["tolerance"].help.replace("%", "%%") + DEFAULT
    assert OPTIONS["tolerance"].help.startswith("Sampling stops when the silhouette's 95%")


@pytest.mark.slow
def test_only_a_report_on_a_curve_takes_a_choice_of_threshold(spark):
    df = spark.createDataFrame([(1, "a")], "prediction int, label string")
    with pytest.raises(ce.InputError, match="A report on a DataFrame takes no best_where"):
        ce.report(df, best_where="bcubed_precision >= 0.9")
    sweep = ce.sweep(df, cluster_cols={"a": "prediction"}, label_col="label")
    with pytest.raises(ce.InputError, match="A report on a finished result takes no best"):
        ce.report(sweep, best="bcubed_f1")
