"""`make chaos`: kills each part of a busy deployment, and checks that the guarantees held."""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

from tests.chaos.experiment import conduct
from tests.chaos.plan import FAULTS


def read_options():
    parser = argparse.ArgumentParser(
        "make chaos", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--seed", type=int, default=1, help="fixes the runs and the faults, but not the scheduler")
    add("--runs", type=int, default=200, help="how many runs")
    add("--apis", type=int, default=1, help="how many API processes")
    add("--workers", type=int, default=2, help="how many worker processes")
    add("--faults", nargs="+", choices=FAULTS, default=list(FAULTS), help="what goes wrong")
    add("--rounds", type=int, default=3, help="how often each fault strikes")
    add("--outage", type=float, default=20, help="seconds that `read-only` and `agent` last")
    add("--warm", action="store_true", help="fork the processes, which then have shorter delays")
    add("--worker-source", type=Path, help="run the workers from this copy of the source")
    options = parser.parse_args()
    if min(options.apis, options.workers, options.rounds) < 1:
        parser.error("--apis, --workers and --rounds must each be at least 1")
    if options.outage <= 0:
        parser.error("--outage must be above 0")
    if options.runs < (needed := len(options.faults) * options.rounds):
        parser.error(f"each fault needs a run: raise --runs to {needed}, or lower --rounds")
    if options.workers == 1 and "stall" in options.faults:
        parser.error("a stall needs a second worker: raise --workers, or leave it out of --faults")
    return options


if __name__ == "__main__":
    options = read_options()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped"))  # unwinds, ending every process
    with tempfile.TemporaryDirectory(prefix="chaos-") as folder:
        sys.exit(0 if conduct(options, Path(folder)) else 1)
