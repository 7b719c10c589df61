import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import watchfiles

from agentic_sdk.cli import project
from agentic_sdk.cli.client import reporting
from agentic_sdk.cli.output import CommandError, complain, note

_RUNNERS = {
    ".py": (sys.executable,),
    ".js": ("node",),
    ".mjs": ("node",),
    # Node 20 reads no TypeScript, and later ones fail on a type that is imported like a value.
    ".ts": ("node", "--import", "tsx"),
}
_SECONDS_TO_STOP = 5


def dev() -> None:
    """Run the agent and its MCP servers, and restart them when their code changes."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with reporting(), ExitStack() as running:
        settings = project.load()
        programs = [(s.entry, s.url.port) for s in settings.mcp_servers if s.entry]
        programs.append((settings.entry, settings.port))
        code = watchfiles.PythonFilter(extra_extensions=tuple(_RUNNERS))
        watching = watchfiles.watch(".", watch_filter=code, rust_timeout=200, yield_on_timeout=True)
        alive: dict[subprocess.Popen[bytes], Path] = {}
        # Nothing starts until the watcher's first turn, so that no edit goes unseen.
        for turn, changes in enumerate(watching):
            if changes:
                note(f"{os.path.relpath(min(changes)[1])} changed. Restarting.")
            if changes or turn == 0:
                running.close()
                alive = {running.enter_context(_started(*each)): each[0] for each in programs}
            for process in [process for process in alive if process.poll() is not None]:
                complain(f"{alive.pop(process)} ended. It starts again when you save a change.")


@contextmanager
def _started(entry: Path, port: int | None) -> Iterator[subprocess.Popen[bytes]]:
    try:
        process = subprocess.Popen(_command(entry), env=os.environ | {"AGENTIC_PORT": str(port)})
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
    if entry.suffix not in _RUNNERS or not entry.is_file():
        raise CommandError(
            f"{project.FILE}: `entry` must name a file that exists, and ends in one of "
            f"{', '.join(_RUNNERS)}. {entry} does not.",
            "invalid_file",
        )
    folders = (Path.cwd(), *Path.cwd().parents)
    if entry.suffix == ".ts" and not any((each / "node_modules/tsx").is_dir() for each in folders):
        raise CommandError(f"{entry} needs tsx: npm install --save-dev tsx", "no_runner")
    return *_RUNNERS[entry.suffix], str(entry.absolute())
