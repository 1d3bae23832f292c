"""How often a failed run's page calls a fall sudden or gradual, rightly and wrongly.

A history is a level that is flat, slopes or falls off a cliff, plus noise. It ends with a run that
fails a floor, since only such a run's page gives the verdict. The shapes of tables play no part.
"""

import numpy as np

from benchmarks.scorecard.rates import Rate
from spark_clustereval.results.trend import Point, change_of
from spark_clustereval.results.verdicts import Verdict


def lingering(random, runs):
    """Noise of which 0.7 carries over to the next run."""
    noise = random.normal(size=runs)
    for run in range(1, runs):
        noise[run] = 0.7 * noise[run - 1] + np.sqrt(1 - 0.7**2) * noise[run]
    return noise


# Each has a standard deviation of 1.
NOISES = {
    "normal noise": lambda random, runs: random.normal(size=runs),
    "heavy tails": lambda random, runs: random.standard_t(3, runs) / np.sqrt(3),
    "lingering noise": lingering,
}
FALL = 20


def levels(course, runs):
    """Return the level in each run, and a floor that the last run may well fail."""
    if course == "flat":
        return np.zeros(runs), -1.5
    if course == "slope":
        return np.linspace(0, -FALL, runs), 1 - FALL
    return np.r_[np.zeros(runs - 1), -FALL], -FALL / 2


def paces(course, noise, runs, trials):
    random = np.random.default_rng([runs, len(course)])
    level, floor = levels(course, runs)
    said = []
    while len(said) < trials:
        values = level + noise(random, runs)
        last = values[-1]
        if last < floor:
            points = [Point(str(run), value >= floor, value) for run, value in enumerate(values)]
            failure = Verdict("", False, *[None] * 5, "", "floor", floor, last, last, *[None] * 3)
            change = change_of(points, failure)
            said.append(change and change.pace)
    return said


def rates(shapes, trials=2000, lengths=(5, 8, 15, 30)):
    for name, noise in NOISES.items():
        for runs in lengths:
            said = {
                course: paces(course, noise, runs, trials) for course in ("flat", "slope", "cliff")
            }
            row = f"{runs} runs, {name}"
            for pace, right in (("sudden", "cliff"), ("gradual", "slope")):
                # Of the two courses for which the verdict is wrong, the worse one counts.
                wrong = max(said[course].count(pace) for course in said if course != right)
                yield Rate(f"{pace} fall", row, "false", wrong, trials)
                yield Rate(f"{pace} fall", row, "found", said[right].count(pace), trials)
