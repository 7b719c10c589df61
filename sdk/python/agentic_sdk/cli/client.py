"""What the client commands share: finding the platform, and ending well when something fails."""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, TypeVar

import typer

from agentic_sdk import PlatformClient, PlatformError
from agentic_sdk.cli.local import find_platform
from agentic_sdk.cli.output import CommandError, complain

T = TypeVar("T")

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Limit = Annotated[int, typer.Option("--limit", "-n", min=1, help="Show at most this many.")]


def call(work: Callable[[PlatformClient], Awaitable[T]], as_json: bool) -> T:
    async def connected() -> T:
        async with PlatformClient(*_platform()) as client:
            return await work(client)

    with reporting(as_json):
        return asyncio.run(connected())


@contextmanager
def reporting(as_json: bool = False) -> Iterator[None]:
    try:
        yield
    except (CommandError, PlatformError) as error:
        if as_json:
            print(json.dumps({"code": error.code, "detail": error.detail}), file=sys.stderr)
        else:
            complain(error.detail)
        raise typer.Exit(1) from None


def _platform() -> tuple[str, str]:
    if found := find_platform():
        return found
    raise CommandError(
        "No orchestrator is running here. Start one with `orchestrator serve` (if it has a "
        "--data-dir, name that in ORCHESTRATOR_DATA_DIR), or set AGENTIC_PLATFORM_URL and "
        "AGENTIC_TOKEN.",
        "no_server",
    )
