"""What Spark's plan of a query shows."""

import io
import re
from contextlib import redirect_stdout

_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]


def digits_of_estimate(df):
    """Return about how many digits Spark's estimate of the table's size in bytes has."""
    with redirect_stdout(io.StringIO()) as plan:
        df.explain("cost")
    exponent, unit = re.search(r"sizeInBytes=[\d.]+(?:E\+(\d+))? (\w+)", plan.getvalue()).groups()
    return int(exponent or 0) + 3 * _UNITS.index(unit) + 1
