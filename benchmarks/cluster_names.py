"""Do the names of cluster_summary tell clusters apart? This counts, and writes a quiz to find out.

    python -m benchmarks.cluster_names write QUIZ_FOLDER KEY_FOLDER
    python -m benchmarks.cluster_names score KEY_FILE ANSWER_FILE

A question shows ten random rows of a cluster and five names. An answer is a line such as "12 C".
"""

import argparse
import re
from pathlib import Path

import numpy as np

import spark_clustereval as ce
from benchmarks.customers import CATEGORIES, NUMBERS, segmented_customers
from benchmarks.harness import load, session

ROWS_SHOWN = 10
LETTERS = "ABCDE"
TARGET = 0.8


def clusterings():
    """Yield each clustering's title, its summary, and its rows with the columns that are shown."""
    for workload in ("descriptions-14", "descriptions-80"):
        df = load(workload).select("prediction", "description")
        yield workload, ce.cluster_summary(df, text_col="description").toPandas(), df.toPandas()
    rows = segmented_customers()
    df = session().createDataFrame(rows).replace(float("nan"), None)
    summary = ce.cluster_summary(df, features_col=NUMBERS + CATEGORIES, distance="gower")
    yield "customers", summary.toPandas(), rows


def print_facts(title, summary):
    """Print the names, and count those that are alike or that hold no word or trait."""
    # Numbering by size, or another order of the same words, does not count as a difference.
    parts = [re.sub(r" \(\d+ of \d+\)$", "", name).split(", ") for name in summary.name]
    alike = sum(sum(set(name) == set(other) for other in parts) > 1 for name in parts)
    without = sum(summary.name == summary.cluster.astype(str))
    print(f"{title}: {len(summary)} clusters, {alike} names alike, {without} without a word")
    for row in summary.sort_values("cluster").itertuples():
        print(f"  {row.cluster}: {row.name} [{getattr(row, 'words', None) or row.traits}]")


def quiz(summary, rows, random):
    """Return the text of a quiz with a question for each cluster, in random order, and its key."""
    names = dict(sorted(zip(summary.cluster, summary.name, strict=True)))
    questions = [
        "Each question shows ten random rows of one cluster, and five names. Choose the name of "
        'that cluster. Answer with one line a question, such as "12 C".'
    ]
    key = []
    for number, cluster in enumerate(random.permutation(list(names)), 1):
        members = rows[rows.prediction == cluster].drop(columns="prediction")
        shown = members.sample(min(ROWS_SHOWN, len(members)), random_state=random)
        others = random.choice([id_ for id_ in names if id_ != cluster], len(LETTERS) - 1, False)
        choices = dict(zip(random.permutation([cluster, *others]), LETTERS, strict=True))
        listed = "\n".join(f"{letter}. {names[id_]}" for id_, letter in choices.items())
        questions.append(f"## Question {number}\n\n{shown.to_csv(index=False)}\n{listed}")
        key.append(f"{number} {choices[cluster]}")
    return "\n\n".join(questions) + "\n", "\n".join(key) + "\n"


def letters_in(path):
    return dict(re.findall(rf"^\W*(\d+)\W+([{LETTERS}])\b", path.read_text().upper(), re.MULTILINE))


def write(quiz_folder, key_folder):
    for title, summary, rows in clusterings():
        print_facts(title, summary)
        questions, key = quiz(summary, rows, np.random.default_rng(0))
        for path, text in (
            (quiz_folder / f"{title}.md", questions),
            (key_folder / f"{title}.txt", key),
        ):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)


def score(key_file, answer_file):
    """Print the share of right answers. A question without an answer counts as wrong."""
    key = letters_in(key_file)
    answers = letters_in(answer_file)
    right = sum(answers.get(number) == letter for number, letter in key.items())
    verdict = "met" if right >= TARGET * len(key) else "MISSED"
    print(f"{right} of {len(key)} right, {right / len(key):.0%}; at least {TARGET:.0%}: {verdict}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=("write", "score"))
    parser.add_argument("paths", type=Path, nargs=2)
    arguments = parser.parse_args()
    {"write": write, "score": score}[arguments.command](*arguments.paths)
