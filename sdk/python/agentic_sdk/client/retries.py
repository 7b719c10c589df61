"""Retries requests that are safe to repeat."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import httpx

from agentic_sdk.errors import ApiError, PlatformError, UnreachableError

T = TypeVar("T")

PATIENCE_SECONDS = 60
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 1


def is_outage(error: PlatformError) -> bool:
    """Returns whether the error leaves it unknown if the request took effect."""
    return error.status >= 500 if isinstance(error, ApiError) else True


def is_temporary(error: PlatformError) -> bool:
    return is_outage(error) or (isinstance(error, ApiError) and error.status == 429)


def never_connected(error: PlatformError) -> bool:
    return isinstance(error.__cause__, httpx.ConnectError | httpx.ConnectTimeout)


async def retrying(
    request: Callable[[], Awaitable[T]],
    should_retry: Callable[[PlatformError], bool] = is_temporary,
) -> T:
    """Retries for a minute after the first failure, which is longer than a server's restart."""
    deadline, pause = None, _FIRST_PAUSE_SECONDS
    while True:
        try:
            return await request()
        except (UnreachableError, ApiError) as error:
            deadline = deadline or time.monotonic() + PATIENCE_SECONDS
            if not should_retry(error) or time.monotonic() >= deadline:
                raise
        await asyncio.sleep(pause)
        pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
