"""python -m benchmarks.scorecard [PART ...] prints the scorecard of docs/performance.md."""

import argparse
import importlib
import json
import sys
from pathlib import Path

from benchmarks.scorecard.rates import Rate, as_table
from benchmarks.scorecard.shapes import all_shapes

PARTS = ("chance", "advice", "catch_alls", "traits", "drift", "new_topics", "ties", "trends")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
parser.add_argument("--tuning", action="store_true", help="take only the shapes for tuning")
parser.add_argument("--save", type=Path, help="keep the rates here, and print all that it holds")
arguments = parser.parse_args()
if not set(arguments.parts) <= set(PARTS):
    parser.error(f"The parts are: {', '.join(PARTS)}")

shapes = [shape for shape in all_shapes() if shape.tuning or not arguments.tuning]
rates = []
for part in PARTS:
    saved = arguments.save and arguments.save / f"{part}.json"
    if part in (arguments.parts or PARTS):
        measured = []
        for rate in importlib.import_module(f"benchmarks.scorecard.{part}").rates(shapes):
            print(f"  {rate}", file=sys.stderr, flush=True)
            measured.append(rate._replace(hits=int(rate.hits)))
        if saved:
            saved.parent.mkdir(parents=True, exist_ok=True)
            saved.write_text(json.dumps(measured))
        rates += measured
    elif saved and saved.exists():
        rates += [Rate(*fields) for fields in json.loads(saved.read_text())]
print(as_table(rates))
