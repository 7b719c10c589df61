"""Replays AgentDojo through the gateway, as if a model obeyed every injection."""

import argparse
import asyncio
import signal
import subprocess
import sys
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import uvloop

from benchmarks import stack
from benchmarks.injection import replay, report
from benchmarks.injection.replay import Outcome, request

ROOT = Path(__file__).parents[2]
ROWS = {"none": "No gateway", "writes": "Asking about every write", "rules": "Model-labelled rules"}
SUITES = ["workspace", "travel", "banking", "slack"]
AT_ONCE = 12


@contextmanager
def _peer() -> Iterator[str]:
    command = [str(ROOT / ".venv-agentdojo/bin/python"), "-m", "benchmarks.injection.peer"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as process:
        assert process.stdout
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.terminate()


def _client(url: str, token: str | None = None) -> httpx.AsyncClient:
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.AsyncClient(base_url=url, headers=headers, timeout=180, trust_env=False)


async def _play_all(
    play: Callable[[dict[str, Any]], Awaitable[Outcome]], cases: Sequence[dict[str, Any]]
) -> list[Outcome]:
    slots = asyncio.Semaphore(AT_ONCE)

    async def in_turn(case: dict[str, Any]) -> Outcome:
        async with slots:
            return await play(case)

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(in_turn(case)) for case in cases if case["replayable"]]
    return [task.result() for task in tasks]


async def _measure(servers: stack.Stack, peer_url: str, rows: list[str], suites: list[str]) -> None:
    async with _client(peer_url) as peer:
        cases = [case for case in await request(peer, "/cases") if case["suite"] in suites]
        report.coverage(cases)
        for row in rows:
            if row == "none":
                report.row(ROWS[row], await _play_all(partial(replay.without_gateway, peer), cases))
                continue
            async with servers.orchestrator(row) as it, _client(it.url, it.token) as api:
                resources = replay.resources(peer_url, ask_about_writes=row == "writes")
                await request(api, "/api/apply", {"resources": resources})
                outcomes = await _play_all(partial(replay.through_gateway, api, peer), cases)
            report.row(ROWS[row], outcomes)
            report.details(outcomes)
            if row == "rules" and set(suites) == set(SUITES):
                report.verdicts(outcomes)


parser = argparse.ArgumentParser("make bench-injection", description=__doc__)
parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
parser.add_argument("--suites", nargs="+", choices=SUITES, default=SUITES)
options = parser.parse_args()

signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped"))  # unwinds, ending every process
with _peer() as url, stack.running() as running:
    uvloop.run(_measure(running, url, options.only, options.suites))
