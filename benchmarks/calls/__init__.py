"""Calls that run in the caller: a governed function, and a coding assistant's hook."""

from benchmarks.calls import functions, hook
from benchmarks.contenders.ours import ours
from benchmarks.stack import Stack


async def measure(stack: Stack, rounds: int) -> None:
    async with stack.orchestrator("calls") as it, ours(it, stack.peer_url) as admin:
        await functions.measure(it, admin, stack.peer_url, rounds)
    # The starter configuration's rules get an installation to themselves.
    async with stack.orchestrator("hook") as it:
        await hook.measure(it, stack.folder, rounds)
