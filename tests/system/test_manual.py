"""Every example in the manual runs, on made-up rows that have the columns which it names.

The commands of deploying.md, and the one that reads a table's earlier version, need platforms of
their own. `test_platforms.py` and `test_one_input.py` run those.
"""

import re
import shlex
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import yaml
from pyspark.ml.clustering import GaussianMixture, KMeans
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.cli.main import main
from tests.support import guide_readers

PAGES = {
    page.as_posix().removeprefix("docs/"): page.read_text("utf-8")
    for page in [Path("README.md"), *sorted(Path("docs").rglob("*.md"))]
    if page.name != "deploying.md"
}
# A guide gets only what it says that its reader has, so it must import and read the rest.
READERS = {
    "guides/labels.md": guide_readers.with_labels,
    "guides/matcher.md": guide_readers.with_pairs,
    "guides/segments.md": guide_readers.with_segments,
    "guides/topics.md": guide_readers.with_topics,
    "guides/vectors.md": guide_readers.with_vectors,
}
PATH_FLAGS = "input truth baseline pairs decisions output report sheet answers config"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ")
    lines = re.sub(r"spark-submit jobs/(\w+)\.py", r"spark-clustereval \1", lines)
    found = re.findall(r"^spark-clustereval (.*)", lines, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in found if "-version" not in line]


def products():
    ids = np.arange(120)
    group = ids // 30
    points = (np.eye(4)[group] * 9 + np.random.default_rng(0).normal(size=(120, 4))).tolist()
    columns = dict.fromkeys(["features", "embedding", "pixels"], points)
    columns |= dict.fromkeys(["label", "category", "digit"], group)
    columns |= dict.fromkeys(["prediction", "today", "kmeans", "cluster_id", "a", "seed1"], group)
    columns |= dict.fromkeys(["yesterday", "lda", "b", "seed2", "eps_large"], group // 2)
    columns |= dict.fromkeys(["seed3", "eps_small"], ids // 20)
    columns |= {"id": ids, "source": "shop", "person": ids // 3, "hits": 1, "price": ids / 2}
    words = [f"word{each}" for each in group]
    return pd.DataFrame(columns | dict.fromkeys(["title", "brand", "country"], words))


def people():
    ids = np.arange(120)
    records = pd.DataFrame({"unique_id": ids, "person": ids // 3})
    scores = np.where(ids[1:] % 3, 0.95, 0.2)
    pairs = {"unique_id_l": ids[:-1], "unique_id_r": ids[1:], "match_probability": scores}
    records = records.assign(source=ids % 3, country=np.where(ids < 60, "FR", "UK"))
    pairs["match_key"] = "0"
    return records.assign(name="Ada", city="York", born=1990), pd.DataFrame(pairs)


@pytest.fixture(scope="module")
def names(spark):
    """What the examples take as given."""
    vectors = {"features": array_to_vector("features")}
    df = spark.createDataFrame(products()).withColumns(vectors).coalesce(1)
    records, pairs = map(spark.createDataFrame, people())
    truth = "id", "source AS src", "id AS key", "label AS t", "category", "cluster_id"
    same = records.selectExpr("unique_id AS id_l").crossJoin(
        records.selectExpr("unique_id AS id_r")
    )
    kmeans = KMeans(predictionCol="fitted", maxIter=2)
    return {
        **{"spark": spark, "ce": ce, "F": F, "Path": Path, "KMeans": KMeans},
        **{"df": df, "truth": df.selectExpr(*truth), "last_week": df, "training": df},
        "model": GaussianMixture(k=2, maxIter=2, seed=1, predictionCol="mixture").fit(df),
        "topics": df.withColumn("topicDistribution", F.array(F.lit(0.7), F.lit(0.3))),
        "rows": df.selectExpr("person AS id", "b AS cluster", "label AS tag"),
        **{"kmeans": kmeans, "grid": [{kmeans.k: 2}], "records": records, "pairs": pairs},
        "answers": same.withColumn("match", F.expr("id_l div 3 = id_r div 3")),
        "judged": pairs.withColumn("match", F.col("match_probability") > 0.5),
        "found": records.select("unique_id", "person"),
        "yesterday": records.selectExpr(
            "unique_id", "unique_id div 2 AS prediction", "1000 + person AS customer_id"
        ),
        "clusters": records.where("unique_id > 0").withColumn("prediction", F.col("person")),
        "erased": records.where("unique_id = 0").select("unique_id"),
    }


def run_examples(page, scope, folder):
    for code in blocks(page, "python"):
        # Spark resolves a relative path from the folder in which it started.
        local = re.sub(r'"(s3a://bucket/|results\b)', rf'"{folder}/results', code)
        local = re.sub(r'(\b(?:read|write\.parquet|read\.parquet)\(f?")', rf"\1{folder}/", local)
        exec(compile(local, page, "exec"), scope)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python") and page not in READERS]
)
def test_the_python_examples(names, page, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    monkeypatch.chdir(tmp_path)
    scope = dict(names)

    def read_once_answered(read, spark, sheet, **options):
        answer_yes(sheet)
        return read(spark, sheet, **options)

    monkeypatch.setattr(ce, "read_review_sheet", partial(read_once_answered, ce.read_review_sheet))
    monkeypatch.setattr(
        ce, "read_labelling_sheet", partial(read_once_answered, ce.read_labelling_sheet)
    )
    run_examples(page, scope, tmp_path)


@pytest.fixture
def follow(spark, tmp_path, monkeypatch, capsys):
    """Run a guide through a good and a failed night, and return its variables."""

    def follow_guide(page):
        monkeypatch.chdir(tmp_path)
        scope = READERS[page](tmp_path)
        run_examples(page, scope, tmp_path)
        printed = capsys.readouterr().out
        (failure,) = blocks(page, "text")
        assert failure in printed, printed
        runs = pd.read_parquet(tmp_path / "results/runs").sort_values("created_at")
        assert list(runs.status) == ["succeeded", "failed_gates"]
        for saved in {"monday.html", "tuesday.html", *re.findall(r"\w+\.html", PAGES[page])}:
            assert "</html>" in Path(saved).read_text("utf-8")
        return scope

    return follow_guide


def test_every_guide_has_a_reader():
    assert [page for page in PAGES if page.startswith("guides/")] == list(READERS)


@pytest.mark.parametrize(
    ("guide", "given_name", "new_topic"),
    [("topics", "Late deliveries", "voucher"), ("segments", "Big spenders", "high orders")],
)
def test_the_guides_that_end_in_drift(follow, guide, given_name, new_topic):
    scope = follow(f"guides/{guide}.md")
    assert len(pd.read_csv(f"{guide}.csv")) == 3
    for saved in (guide, "monday", "tuesday"):
        assert given_name in Path(f"{saved}.html").read_text("utf-8")
    assert new_topic in scope["tuesday"].new_topics.first().name
    assert scope["monday"].scores["new_topic_share"] <= 0.02
    assert scope["tuesday"].scores["new_topic_share"] > 0.02


def test_the_guide_for_labels(follow):
    # The titles hold quotes, commas and line breaks, which must not make further rows.
    assert follow("guides/labels.md")["scores"]["n_rows"] == 120


def test_the_guide_for_vectors(follow):
    scope = follow("guides/vectors.md")
    assert scope["scores"]["silhouette"] > scope["scores"].interval("silhouette_chance")[1]
    assert scope["sweep"].recommended == 4


def test_the_guide_for_a_matcher(follow, pytestconfig):
    scope = follow("guides/matcher.md")
    assert scope["threshold"] == 0.95
    ids = pd.read_parquet("monday/ids.parquet")
    assert ids.entity_id.nunique() == len(ids.groupby(["entity_id", "person"])) == 40
    assert not Path("tuesday/ids.parquet").exists()
    config = (pytestconfig.rootpath / "conf/assign_ids.yaml").read_text("utf-8")
    assert scope["gates"] == yaml.safe_load(config)["gates"]


def save_inputs(spark, folder, page):
    rows, (records, pairs) = products(), people()
    clusters = records.assign(prediction=records.person) if "entity" in page else rows
    (folder / "out/demo").mkdir(parents=True)
    tables = {
        "points": rows,
        "training": rows,
        "out/demo/digits": rows,
        "records": records,
        "pairs": pairs,
    }
    for name, table in (tables | {"clusters": clusters, "yesterday": clusters}).items():
        table.to_parquet(folder / f"{name}.parquet")
    rows[["id", "category"]].to_csv(folder / "truth.csv", index=False)
    (folder / "decisions.csv").write_text("id_l,id_r,match\n0,1,no\n2,3,yes\n")
    gates = "".join(blocks("reference/runs.md", "yaml")[:1]).replace("0.2 ", "0.3 ")
    (folder / "nightly.yaml").write_text(
        f"input: {folder}/points.parquet\noutput: {folder}/results\nlabel_col: label\n"
        f"features_col: features\n{gates}"
    )
    if page == "reference/jobs.md":
        for schema in ("products", "quality"):
            spark.sql(f"CREATE SCHEMA {schema}")
        spark.createDataFrame(rows).write.saveAsTable("products.clusters")


def answer_yes(sheet):
    book = openpyxl.load_workbook(sheet)
    for row in book.active.iter_rows(min_row=2):
        row[1].value = "yes"
    book.save(sheet)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_the_commands(spark, page, tmp_path):
    save_inputs(spark, tmp_path, page)
    takes_a_path = {f"--{name}" for name in PATH_FLAGS.split()}
    for words in commands(page):
        flagged = zip(["", *words], words, strict=False)
        words = [str(tmp_path / word) if flag in takes_a_path else word for flag, word in flagged]
        if words[0] == "review" and "--answers" in words:
            answer_yes(words[words.index("--answers") + 1])
        if words[0] == "repair":
            main(["evaluate", f"--input={tmp_path}/points.parquet", *words[1:]])
        if words[0] == "assign_ids" or any(" drop " in word for word in words):
            # The first night has a run id of its own, or the second would replace its baseline.
            first = [word.replace("ids-2026-05-02", "ids-2026-05-01") for word in words]
            main([*first, "--new-baseline"])
        main(words)
    assert ce.read_runs(spark, output=next(tmp_path.rglob("runs")).parent).count() > 0


def test_the_nightly_recipe_has_the_gates_of_the_example_config():
    (words,) = [words for words in commands("reference/entity-ids.md") if words[0] == "assign_ids"]
    given = [word for flag, word in pairwise(words) if flag == "--gates"]
    config = yaml.safe_load(Path("conf/assign_ids.yaml").read_text("utf-8"))
    assert ", ".join(given).split(", ") == config["gates"]
