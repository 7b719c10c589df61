"""Ways to run the same turn: the agent asks for a tool so many times, and then answers."""

from collections.abc import Awaitable, Callable
from typing import Protocol, TypeAlias

Approve: TypeAlias = Callable[[], Awaitable[str]]


class Contender(Protocol):
    async def turn(self, script: str) -> str:
        """Returns the agent's answer."""

    async def until_approval(self, script: str) -> Approve:
        """Returns once the turn waits for a person. What it returns approves, and answers."""
