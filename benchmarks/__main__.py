"""What a turn costs beside its alternatives, and how that changes with size."""

import argparse
import resource
import signal
import sys
from pathlib import Path

import uvloop

from benchmarks import calls, chart, mcp_calls, programs, stack, turns
from benchmarks.features import growth
from benchmarks.scale import (
    decisions,
    footprint,
    history,
    inbox,
    listing,
    mcp_lists,
    origins,
    sessions,
    slow_agents,
    tools,
    totals,
    waiting,
)

CHART = Path(__file__).parents[1] / "docs/images/performance.svg"


async def _turns(servers: stack.Stack, rounds: int) -> None:
    CHART.write_text(chart.draw(await turns.compare(servers, rounds), highlighted=turns.SERVE))


PARTS = {
    "turns": _turns,
    "mcp": mcp_calls.measure,
    "calls": calls.measure,
    "slow": slow_agents.measure,
    "footprint": footprint.measure,
    "decisions": decisions.measure,
    "totals": totals.measure,
    "origins": origins.measure,
    "tools": tools.measure,
    "mcp-lists": mcp_lists.measure,
    "sessions": sessions.measure,
    "programs": programs.measure,
    "listing": listing.measure,
    "inbox": inbox.measure,
    "history": history.measure,
    "waiting": waiting.measure,
    "features": growth.measure,
}

parser = argparse.ArgumentParser("make bench", description=__doc__)
parser.add_argument("--rounds", type=int, default=50, help="of each timing (default: 50)")
parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
options = parser.parse_args()

_, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 8192), most_files))  # for the streams
signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped"))  # unwinds, ending every process
for part in options.only:
    with stack.running() as servers:
        uvloop.run(PARTS[part](servers, options.rounds))
