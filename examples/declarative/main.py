import asyncio
from pathlib import Path

from agentic_sdk import embedded


def add(a: float, b: float) -> float:
    """Add two numbers."""
    return a + b


async def main():
    async with embedded(Path(__file__).with_name("agents"), tools=[add]) as client:
        run = await client.run("calculator", "What is 19 + 23?")
        print(run["output"])


asyncio.run(main())
