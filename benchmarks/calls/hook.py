"""The whole process of Claude Code's hook, beside a bare start of the same Python."""

import asyncio
import json
import os
import sys
import sysconfig
import time
import venv
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from uuid import uuid4

from benchmarks import figures, turns
from benchmarks.stack import Installation

_BARE = "python -c pass"
_EVENTS = {"The hook before the call": "PreToolUse", "The hook after the call": "PostToolUse"}
_COMMAND = "git status --short && grep -rn TODO src | head -20"
_OUTPUT = {"stdout": " M src/app.py\n" * 20, "stderr": "", "interrupted": False, "isImage": False}


class _Project:
    """A folder and a home directory of the benchmark's own, in which programs are timed."""

    def __init__(self, folder: Path):
        self.path, home = folder / "project", folder / "home"
        self.path.mkdir()
        home.mkdir()
        self._variables = {"PATH": os.environ["PATH"], "HOME": str(home)}

    async def run(self, *command: str | Path, given: str = "", **more: str) -> tuple[float, bytes]:
        started = time.perf_counter()
        process = await asyncio.create_subprocess_exec(
            *command,
            cwd=self.path,
            env=self._variables | more,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
        )
        said, _ = await process.communicate(given.encode())
        taken = time.perf_counter() - started
        assert process.returncode == 0, said
        return taken * 1000, said


async def measure(it: Installation, folder: Path, rounds: int) -> None:
    project, programs = _Project(folder), _plain_environment(folder / "environment")
    settings = {"AGENTIC_PLATFORM_URL": it.url, "AGENTIC_TOKEN": it.token}
    await project.run(programs / "agentic", "hook", "install", "claude-code", **settings)
    hooks = json.loads((project.path / ".claude" / "settings.json").read_text())["hooks"]

    async def hook(timed_event: str) -> float:
        """Makes a whole call, through a shell as Claude Code does, and times one of its hooks."""
        call = {
            "session_id": "session",
            "cwd": str(project.path),
            "tool_name": "Bash",
            "tool_input": {"command": _COMMAND, "description": "Look for open work"},
            "tool_use_id": uuid4().hex,
        }
        taken = {}
        for event in _EVENTS.values():
            result = {"tool_response": _OUTPUT} if event == "PostToolUse" else {}
            given = json.dumps(call | result | {"hook_event_name": event})
            command = hooks[event][0]["hooks"][0]["command"]
            taken[event], said = await project.run("/bin/sh", "-c", command, given=given)
            assert json.loads(said) == {}, said  # A denial is an answer with a decision in it.
        return taken[timed_event]

    async def bare() -> float:
        return (await project.run(programs / "python", "-c", "pass"))[0]

    processes: dict[str, Callable[[], Awaitable[float]]] = {_BARE: bare}
    processes |= {name: partial(hook, event) for name, event in _EVENTS.items()}
    title = "A process for an allowed Bash call, ms"
    medians = await turns.alternate(title, processes, lambda once: once(), rounds, turns.WARM_UP)
    for name in _EVENTS:
        figures.verdict(f"{name}, times {_BARE}", medians[name] / medians[_BARE], at_most=5)


def _plain_environment(folder: Path) -> Path:
    """Makes a virtual environment that sees our packages, and returns its folder of programs.

    The development one runs `.pth` files at each start, which would slow the bare Python down.
    """
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    (packages / "ours.pth").write_text("\n".join(sys.path))
    script = Path(sys.executable).with_name("agentic").read_text()
    program = folder / "bin" / "agentic"
    program.write_text(f"#!{program.with_name('python')}\n{script}")
    program.chmod(0o755)
    return program.parent
