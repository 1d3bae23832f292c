"""A measured rate of one verdict on one shape, and the table of all of them."""

from typing import Literal, NamedTuple


class Rate(NamedTuple):
    """In how many of some trials a verdict was given.

    Attributes:
        verdict: The column of the scorecard, such as "better than chance".
        shape: The row of the scorecard.
        kind: "false" if the verdict would be wrong in these trials, and "found" if right.
    """

    verdict: str
    shape: str
    kind: Literal["false", "found"]
    hits: int
    trials: int

    @property
    def share(self):
        return self.hits / self.trials


def as_table(rates):
    """Return Markdown, with a cell of "false alarms / found" in percent for each measured pair."""
    shares = {(rate.shape, rate.verdict, rate.kind): rate.share for rate in rates}
    verdicts = list(dict.fromkeys(rate.verdict for rate in rates))

    def percent(*key):
        return f"{100 * shares[key]:.1f}".removesuffix(".0") if key in shares else "-"

    def cell(shape, verdict):
        text = f"{percent(shape, verdict, 'false')} / {percent(shape, verdict, 'found')}"
        return "" if text == "- / -" else text

    rows = [["Shape", *verdicts]]
    for shape in dict.fromkeys(rate.shape for rate in rates):
        rows.append([shape, *(cell(shape, verdict) for verdict in verdicts)])
    lines = [f"| {' | '.join(row)} |" for row in rows]
    lines.insert(1, "|" + "---|" * len(rows[0]))
    return "\n".join(lines)
