"""Turns a coroutine that reports through a callback into an async iterator."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


async def iterate_callbacks(
    work: Callable[[Callable[[T], None]], Coroutine[Any, Any, object]],
) -> AsyncGenerator[T]:
    """Yields each reported value, and then raises any error of `work`. Closing it cancels `work`.

    `work` runs in its own task, so a slow reader does not block it.
    """
    reports: asyncio.Queue[T | None] = asyncio.Queue()
    task = asyncio.create_task(work(reports.put_nowait))
    task.add_done_callback(lambda _: reports.put_nowait(None))
    try:
        while (report := await reports.get()) is not None:
            yield report
        task.result()
    finally:
        task.cancel()
        await asyncio.shield(asyncio.gather(task, return_exceptions=True))
