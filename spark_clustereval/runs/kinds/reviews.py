"""What a run stores of people's judgements: judged pairs, and samples with or without answers."""

from __future__ import annotations

from spark_clustereval.pairs.judged import JudgedScores
from spark_clustereval.reporting.judgements import of_judged_pairs, of_review
from spark_clustereval.results.scores import Score, Scores
from spark_clustereval.review.estimates import ReviewScores
from spark_clustereval.review.labelling import LabellingSample
from spark_clustereval.runs.contents import RunContents
from spark_clustereval.runs.kinds.kind import Kind


def _add_judged_pairs(contents: RunContents, scores: JudgedScores) -> None:
    clustering = scores.options.cluster_col
    contents.add_scores(scores, clustering)
    contents.add_table("wrong_pairs", scores.wrong, clustering=clustering)
    contents.printed.append(str(scores))
    if contents.wants_report:
        contents.sections.append(of_judged_pairs(scores))


SCORE_PAIRS = Kind(
    job="score_pairs",
    result_types=(JudgedScores,),
    add=_add_judged_pairs,
    tables=("wrong_pairs",),
    section=lambda scores, _: of_judged_pairs(scores),
)


def _add_sample(contents: RunContents, sample: ReviewScores | LabellingSample) -> None:
    if isinstance(sample, LabellingSample):
        _add_drawn_records(contents, sample)
    else:
        _add_drawn_pairs(contents, sample)
    contents.printed.append(str(sample))


def _add_drawn_records(contents: RunContents, sample: LabellingSample) -> None:
    scores = Scores({"n_unanswered": Score(len(sample.draws))})
    contents.add_scores(scores, sample.options.cluster_col)
    contents.add_rows("labelling_draws", [draw._asdict() for draw in sample.draws])
    contents.add_table("labelling_population", sample.population)
    contents.awaits_answers = True


def _add_drawn_pairs(contents: RunContents, scores: ReviewScores) -> None:
    contents.add_scores(scores, scores.options.cluster_col, scores.options.baseline_col)
    contents.add_rows("review_pairs", [pair | {"pair": pair["code"]} for pair in scores.pairs])
    if not scores["n_reviewed"]:
        contents.awaits_answers = True
    elif contents.wants_report:
        contents.sections.append(of_review(scores, scores.pairs))


REVIEW = Kind(
    job="review",
    result_types=(ReviewScores, LabellingSample),
    add=_add_sample,
    tables=("review_pairs",),
    options=("show_cols",),
)
