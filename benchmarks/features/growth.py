"""Times each feature's job small and ten times as large, and compares the cost of one unit."""

import statistics
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

import psutil

from benchmarks import figures
from benchmarks.contenders.ours import ours
from benchmarks.features.jobs import Features, Once
from benchmarks.stack import Stack

GROWTH = 10
# Each size is repeated for about this long, since the jobs take from milliseconds to seconds.
_SECONDS = 1
_ENTRANCES = {"POST /api/runs": Features.runs, "AG-UI": Features.ag_ui, "A2A": Features.a2a}


@dataclass(frozen=True)
class Job:
    name: str
    small: int
    unit: str
    prepare: Callable[[int], Awaitable[Once]]


def jobs(it: Features) -> list[Job]:
    entrances = [
        job
        for name, entrance in _ENTRANCES.items()
        for job in (
            Job(name, 10_000, "characters", partial(entrance, it, history=0)),
            Job(name, 100, "earlier messages", partial(entrance, it, 100)),
        )
    ]
    return [
        *entrances,
        Job("Delegation over AG-UI", 3, "children", partial(it.delegation, remote=False)),
        Job("Delegation over A2A", 3, "children", partial(it.delegation, remote=True)),
        Job("Flow in sequence", 10, "steps", it.sequence),
        Job("Flow side by side", 10, "steps", it.branches),
        Job("Flow in a loop", 10, "passes", it.loop),
        Job("Guardrails", 10_000, "characters", partial(it.guardrails, rules=4)),
        Job("Guardrails", 5, "rules", partial(it.guardrails, 10_000)),
        Job("Memory search by words", 400, "entries", partial(it.memory, by_meaning=False)),
        Job("Memory search by meaning", 400, "entries", partial(it.memory, by_meaning=True)),
        Job("Evaluation", 10, "cases", it.evaluation),
        Job("Audit export", 400, "events", it.export),
    ]


async def measure(stack: Stack, rounds: int) -> None:
    async with stack.orchestrator("features") as it, ours(it, stack.peer_url) as serve:
        process = psutil.Process(it.pids[0])
        print(f"\n{'Features, small and ten times as large':62}{'ms':>16}{'our CPU, ms':>18}")
        times = {
            (job.name, job.unit): await compare(job, process, rounds)
            for job in jobs(Features(serve, stack.peer_url))
        }
    plain, *others = _ENTRANCES
    print(f"\nThe entrances, to {plain}")
    for name in others:
        for unit in ("characters", "earlier messages"):
            pairs = zip(times[name, unit], times[plain, unit], strict=True)
            worse = max(own / theirs for own, theirs in pairs)
            figures.verdict(f"{name}, at the worse number of {unit}", worse, at_most=1.5)


async def compare(job: Job, process: psutil.Process, rounds: int) -> tuple[float, float]:
    """Returns the milliseconds of the small and of the large job."""
    few = await job.prepare(job.small)
    await few()
    small, small_cpu = await _time(few, process, rounds)
    large, large_cpu = await _time(await job.prepare(job.small * GROWTH), process, rounds)
    title = f"{job.name}, {job.small:,} and {job.small * GROWTH:,} {job.unit}"
    print(f"  {title:60}{small:8.0f}{large:8.0f}  {small_cpu:8.0f}{large_cpu:8.0f}")
    figures.verdict("times the time for each", large / small / GROWTH, at_most=1.2)
    return small, large


async def _time(once: Once, process: psutil.Process, rounds: int) -> tuple[float, float]:
    """Returns the median time and the mean CPU time, in milliseconds."""
    samples: list[float] = []
    before = sum(process.cpu_times()[:2])
    while sum(samples) < _SECONDS and len(samples) < rounds:
        started = time.perf_counter()
        await once()
        samples.append(time.perf_counter() - started)
    cpu = sum(process.cpu_times()[:2]) - before
    return statistics.median(samples) * 1000, cpu * 1000 / len(samples)
