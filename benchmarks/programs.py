"""What a person waits for at a terminal or in a browser: commands, the Portal and start-up."""

import asyncio
import json
import os
import re
import sys
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ruamel.yaml import YAML

from benchmarks import figures, turns
from benchmarks.contenders.ours import Ours, ours
from benchmarks.scale import catalogue
from benchmarks.stack import Installation, Stack

_PROGRAM = str(Path(sys.executable).with_name("orchestrator"))
_LIBRARIES = "import asyncio, httpx, typer, rich.console; from pydantic import TypeAdapter"
_FEW, _MANY = 100, 1_000


async def measure(stack: Stack, rounds: int) -> None:
    async with stack.orchestrator("programs") as it, ours(it, stack.peer_url) as serve:
        await _client_command(it, min(rounds, 20))
        await _apply(it, stack.folder)
        await _portal(serve)
    await _starts(stack.folder / "embedded")


async def _run(it: Installation, command: Sequence[str]) -> float:
    variables = os.environ | {"AGENTIC_PLATFORM_URL": it.url, "AGENTIC_TOKEN": it.token}
    started = time.perf_counter()
    process = await asyncio.create_subprocess_exec(
        *command, env=variables, stdout=asyncio.subprocess.DEVNULL
    )
    assert await process.wait() == 0
    return (time.perf_counter() - started) * 1000


async def _client_command(it: Installation, rounds: int) -> None:
    commands = {
        "orchestrator surfaces list": [_PROGRAM, "surfaces", "list"],
        "Importing its libraries": [sys.executable, "-c", _LIBRARIES],
    }
    medians = await turns.alternate("A client command, ms", commands, partial(_run, it), rounds, 1)
    command, libraries = medians.values()
    figures.verdict("times importing its libraries", command / libraries, at_most=2)


async def _apply(it: Installation, folder: Path) -> None:
    print("\n`orchestrator apply` of tools with their grants and policies, ms")
    taken = {}
    for count in (_FEW, _MANY):
        YAML().dump(catalogue.resources(count, f"of_{count}"), file := folder / f"{count}.yaml")
        taken[count], again = [await _run(it, [_PROGRAM, "apply", str(file)]) for _ in range(2)]
        print(f"  {count:5,} tools: {taken[count]:8,.0f}, and unchanged {again:8,.0f}")
    figures.verdict("times the time for a tenth", taken[_MANY] / taken[_FEW], at_most=10)


async def _portal(serve: Ours) -> None:
    page = await serve.http.get("/")
    if not page.is_success:
        print(f"\n{page.text}")
        return
    paths = re.findall(r'"(/assets/[^"]+)"', page.text)
    first = [page, *[await serve.http.get(path) for path in paths]]
    again = [each for each in first if "immutable" not in each.headers.get("cache-control", "")]
    kilobytes = sum(each.num_bytes_downloaded for each in first) / 1000
    milliseconds = sum(each.elapsed.total_seconds() for each in first) * 1000
    print("\nThe Portal's page and the files that it names")
    print(f"  The first load: {len(first)} requests, {kilobytes:.0f} KB, {milliseconds:.0f} ms")
    print(f"  Requests in a later load: {len(again)}")


async def _starts(data: Path) -> None:
    print("\nUntil `serve` is ready, with its embedded servers installed, ms")
    for name in ("The first start", "A later start"):
        started = time.perf_counter()
        process = await asyncio.create_subprocess_exec(
            *(_PROGRAM, "serve", "--port", "0", "--data-dir", str(data), "--json"),
            stdout=asyncio.subprocess.PIPE,
        )
        try:
            assert process.stdout
            assert json.loads(await process.stdout.readline())["url"]
            print(f"  {name:44}{(time.perf_counter() - started) * 1000:8,.0f}")
        finally:
            process.terminate()
            await process.wait()
