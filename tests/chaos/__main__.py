"""`make chaos`: kills each part of a busy deployment, and checks that the guarantees held."""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

from orchestrator_cli.embedded import postgres
from tests.chaos import guards
from tests.chaos.experiment import conduct
from tests.chaos.guards import GUARDS
from tests.chaos.plan import FAULTS, TOOLS


def read_options():
    parser = argparse.ArgumentParser(
        "make chaos", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--seed", type=int, default=1, help="fixes the runs and the faults, but not the scheduler")
    add("--runs", type=int, default=1000, help="how many runs")
    add("--apis", type=int, default=2, help="how many API processes")
    add("--workers", type=int, default=3, help="how many worker processes")
    add("--faults", nargs="+", choices=FAULTS, default=list(FAULTS), help="what goes wrong")
    add("--tools", nargs="+", choices=TOOLS, default=list(TOOLS), help="what the runs call")
    add("--rounds", type=int, help="how often each fault strikes; unset, once for each 5,000 runs")
    add("--outage", type=float, default=8, help="seconds that `read-only` and `agent` last")
    add("--patience", type=float, default=240, help="seconds after which a run counts as stuck")
    add("--warm", action="store_true", help="fork the processes, which then have shorter delays")
    add("--logs", type=Path, help="a folder in which to keep each process's log")
    add("--without", choices=GUARDS, help="a short experiment with this guard taken out")
    add("--control", choices=GUARDS, help="the same experiment with the guard left in")
    options = parser.parse_args()
    if name := options.without or options.control:
        options = parser.parse_args(["--warm", *GUARDS[name].options.split(), *sys.argv[1:]])
    if options.rounds is None:
        options.rounds = max(1, options.runs // 5000)
    if min(options.apis, options.workers, options.rounds) < 1:
        parser.error("--apis, --workers and --rounds must each be at least 1")
    if min(options.outage, options.patience) <= 0:
        parser.error("--outage and --patience must be above 0")
    if options.runs < (needed := len(options.faults) * options.rounds):
        parser.error(f"each fault needs a run: raise --runs to {needed}, or lower --rounds")
    if options.workers == 1 and "stall" in options.faults:
        parser.error("a stall needs a second worker: raise --workers, or leave it out of --faults")
    return options


def main():
    options = read_options()
    guard = GUARDS.get(options.without)
    # Each process has a pool, and a silence leaves PostgreSQL with their old connections too.
    postgres.SETTINGS["max_connections"] = str(100 * (options.apis + options.workers))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped"))  # unwinds, ending every process
    with tempfile.TemporaryDirectory(prefix="chaos-") as folder:
        if guard and guard.file:
            guards.remove(guard, Path(folder, "source"))
        failed = conduct(options, Path(folder))
    if guard:
        found = "broke" if failed.get(guard.breaks) else "DID NOT BREAK"
        print(f"Taking out `{options.without}` {found} the verdict `{guard.breaks}`.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
