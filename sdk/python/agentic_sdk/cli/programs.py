"""Starts and stops a project's programs."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from agentic_sdk.cli import project
from agentic_sdk.cli.output import CommandError

RUNNERS = {
    ".py": (sys.executable,),
    ".js": ("node",),
    ".mjs": ("node",),
    # Node 20 cannot run TypeScript, and later versions fail on a type imported as a value.
    ".ts": ("node", "--import", "tsx"),
}
_SECONDS_TO_STOP = 5


@contextmanager
def started(
    entry: Path, port: int | None, output: IO[bytes] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    variables = os.environ | {"AGENTIC_PORT": str(port)}
    try:
        process = subprocess.Popen(_command(entry), env=variables, stdout=output, stderr=output)
    except FileNotFoundError:
        raise CommandError(f"{entry} needs Node.js. Install it.", "no_runner") from None
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(_SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _command(entry: Path) -> Sequence[str]:
    if entry.suffix not in RUNNERS or not entry.is_file():
        raise CommandError(
            f"{project.FILE}: `entry` must name a file that exists, and ends in one of "
            f"{', '.join(RUNNERS)}. {entry} does not.",
            "invalid_file",
        )
    folders = (Path.cwd(), *Path.cwd().parents)
    if entry.suffix == ".ts" and not any((each / "node_modules/tsx").is_dir() for each in folders):
        raise CommandError(f"{entry} needs tsx: npm install --save-dev tsx", "no_runner")
    return *RUNNERS[entry.suffix], str(entry.absolute())
