"""Writing small runs, and letting something else happen between their steps."""

import spark_clustereval as ce


def write(place, evaluation, **options):
    options = {"run_id": "a", "tables": "per_class", "output_format": place.format} | options
    return ce.write_run(place.spark, evaluation, dataset="d", **place.keywords, **options)


def sizes_of(place, run_id="a"):
    """How many input rows the run's tables describe, to a reader who joins to `runs`."""
    metrics = place.finished("metrics", run_id).where("metric = 'n_rows'").select("value")
    classes = place.finished("per_class", run_id).selectExpr("sum(size)")
    return [row[0] for row in metrics.union(classes).collect()]


def once(monkeypatch, kind, method, action, when=lambda *_: True):
    """Let something else happen just before a step of a job, as another process might."""
    step, pending = getattr(kind, method), [action]

    def interrupted(*arguments, **options):
        if pending and when(*arguments):
            pending.pop()()
        return step(*arguments, **options)

    monkeypatch.setattr(kind, method, interrupted)


def writing(name):
    return lambda _, table, *__: table == name
