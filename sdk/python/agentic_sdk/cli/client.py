"""Connects commands to the orchestrator, and reports their errors."""

import asyncio
import json
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, TypeVar

import typer

from agentic_sdk import PlatformClient, PlatformError
from agentic_sdk.cli.local import require_platform
from agentic_sdk.cli.output import CommandError, note, print_error
from agentic_sdk.errors import ApiError, UnreachableError

T = TypeVar("T")

_PATIENCE_SECONDS = 300

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Limit = Annotated[int, typer.Option("--limit", "-n", min=1, help="Show at most this many.")]


def call(
    work: Callable[[PlatformClient], Awaitable[T]],
    as_json: bool,
    platform: tuple[str, str] | None = None,
) -> T:
    async def connected() -> T:
        async with PlatformClient(*(platform or require_platform())) as client:
            return await work(client)

    with exit_on_error(as_json):
        return asyncio.run(connected())


@contextmanager
def exit_on_error(as_json: bool = False) -> Iterator[None]:
    try:
        yield
    except (CommandError, PlatformError) as error:
        if as_json:
            print(json.dumps({"code": error.code, "detail": error.detail}), file=sys.stderr)
        else:
            print_error(error.detail)
        raise typer.Exit(1) from None


async def retry_on_outage(ask: Callable[[], Awaitable[T]]) -> T:
    """Retries while the server restarts. Use it only for requests that are safe to repeat."""
    deadline = None
    while True:
        try:
            return await ask()
        except (UnreachableError, ApiError) as error:
            is_refused = isinstance(error, ApiError) and error.status < 500 and error.status != 429
            if is_refused or (deadline and time.monotonic() > deadline):
                raise
            if deadline is None:
                deadline = time.monotonic() + _PATIENCE_SECONDS
                note("The orchestrator does not answer. Waiting for it.")
        await asyncio.sleep(1)
