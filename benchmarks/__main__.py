"""`make bench`: what a turn costs beside its alternatives, and how that changes with size."""

import argparse
from pathlib import Path

import uvloop

from benchmarks import chart, stack, turns

CHART = Path(__file__).parents[1] / "docs" / "performance.svg"

parser = argparse.ArgumentParser("make bench", description=__doc__)
parser.add_argument("--rounds", type=int, default=50, help="of each timing (default: 50)")
options = parser.parse_args()

with stack.running() as servers:
    medians = uvloop.run(turns.compare(servers, options.rounds))
    CHART.write_text(chart.draw(medians, highlighted=turns.SERVE))
