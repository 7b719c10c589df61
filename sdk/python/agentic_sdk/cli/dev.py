"""`agentic dev`: runs a project's programs, and restarts them when the code changes."""

import os
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import watchfiles

from agentic_sdk.cli import project
from agentic_sdk.cli.client import exit_on_error
from agentic_sdk.cli.output import note, print_error
from agentic_sdk.cli.programs import RUNNERS, started


def dev() -> None:
    """Run the agent and its MCP servers, and restart them when their code changes."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with exit_on_error(), ExitStack() as running:
        settings = project.load()
        programs = [(s.entry, s.url.port) for s in settings.mcp_servers if s.entry]
        programs.append((settings.entry, settings.port))
        code = watchfiles.PythonFilter(extra_extensions=tuple(RUNNERS))
        watching = watchfiles.watch(".", watch_filter=code, rust_timeout=200, yield_on_timeout=True)
        alive: dict[subprocess.Popen[bytes], Path] = {}
        # Start only once the watcher is running, so that no edit is missed.
        for turn, changes in enumerate(watching):
            if changes:
                note(f"{os.path.relpath(min(changes)[1])} changed. Restarting.")
            if changes or turn == 0:
                running.close()
                alive = {running.enter_context(started(*each)): each[0] for each in programs}
            for process in [process for process in alive if process.poll() is not None]:
                print_error(f"{alive.pop(process)} ended. It starts again when you save a change.")
