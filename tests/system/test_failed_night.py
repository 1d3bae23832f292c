"""The page of a night on which a bad key merged a few dozen clusters, in Chromium."""

import base64
import re

import pytest

import spark_clustereval as ce

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def report(spark, tmp_path_factory):
    """Of 1,000 classes of three rows, 60 are merged in pairs: precision falls from 1 to 0.97."""
    rows = spark.range(0, 3000, 1, 1).selectExpr("id div 3 AS label")
    options = {"output": tmp_path_factory.mktemp("nights"), "dataset": "people"}
    good = ce.Evaluation(rows.selectExpr("*", "label AS prediction"), label_col="label")
    for night in range(4):
        ce.write_run(spark, good, run_id=f"n{night}", **options)
    bad = rows.selectExpr("*", "IF(label < 60, label - label % 2, label) AS prediction")
    gates = ["bcubed_recall >= 0.9", "pairwise_precision >= 0.99"]
    with pytest.raises(ce.GatesFailed) as failure:
        ce.write_run(
            spark, ce.Evaluation(bad, label_col="label"), gates=gates, report=True, **options
        )
    return failure.value.run.report


def test_a_failed_night_explains_its_change_on_a_phone(opened, report):
    page = opened(report, viewport={"width": 360, "height": 740})
    first_screen = " ".join(page.inner_text("header").split())
    # There are 3,000 right pairs, and each of the 30 merges adds 9 wrong ones.
    precision = 3000 / 3270
    for words in (
        f"is {precision:.3f}, which is {0.99 - precision:.4f} below the floor of 0.99.",
        "1 gate passed",
        "The failure began with this run. The fall was sudden: from 1 in run “n3”",
        "Just 28 of the 970 clusters hold 93% of the lost precision.",
        "This run's whole loss is 0.03; run “n3” lost none.",
    ):
        assert words in first_screen
    assert not re.search("match the labels|model", first_screen)
    answer = page.locator(".answer").bounding_box()
    assert answer["y"] + answer["height"] <= 740

    assert page.locator("main h2").first.inner_text() == "Over the earlier runs"
    source = page.locator("main img").first.get_attribute("src")
    figure = base64.b64decode(source.partition(",")[2]).decode()
    assert figure.index("floor 0.99") < figure.index("BCubed recall")
    assert "Pairwise precision" in figure
    page.locator(".answer a").click()
    assert page.locator(":target").inner_text() == "Clusters that lose most precision"
