"""Typing commands: in this process where that will do, and on a real terminal where not."""

import json
import os
import pty
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager, suppress

from typer.testing import CliRunner

from agentic_sdk.cli.app import app as agentic
from orchestrator_cli.commands.app import app
from tests.support.processes import ORCHESTRATOR, environment


class Shell:
    app, program = app, (ORCHESTRATOR,)

    def __init__(self, **variables):
        unset = dict.fromkeys(["AGENTIC_PLATFORM_URL", "AGENTIC_TOKEN"])
        self.variables = unset | {"COLUMNS": "100"} | {k: str(v) for k, v in variables.items()}

    @classmethod
    def of(cls, caller, **variables):
        return cls(AGENTIC_PLATFORM_URL=caller.url, AGENTIC_TOKEN=caller.token, **variables)

    def __call__(self, *arguments, expect=0):
        result = self._invoke(arguments, expect)
        return result.output if expect else result.stdout

    def _invoke(self, arguments, expect):
        arguments = [str(argument) for argument in arguments]
        result = CliRunner().invoke(self.app, arguments, env=self.variables, catch_exceptions=False)
        assert result.exit_code == expect, result.output
        return result

    def shown(self, *arguments):
        """With what went to standard error."""
        return self._invoke(arguments, 0).output

    def json(self, *arguments, expect=0):
        return json.loads(self._invoke((*arguments, "--json"), expect).stdout)

    def paste(self, command):
        return self(*shlex.split(command, comments=True)[1:])

    @contextmanager
    def start(self, *arguments, terminal=True, cwd=None):
        variables = {name: value for name, value in self.variables.items() if value is not None}
        near, far = pty.openpty() if terminal else os.pipe()
        process = subprocess.Popen(
            [*self.program, *map(str, arguments)],
            env=environment(**variables, TERM="xterm", NO_COLOR="1"),
            stdin=far if terminal else subprocess.DEVNULL,
            stdout=far,
            stderr=far,
            cwd=cwd,
        )
        os.close(far)
        try:
            yield Screen(process, near)
        finally:
            process.terminate()
            process.wait(60)
            os.close(near)


class Agentic(Shell):
    app, program = agentic, (sys.executable, "-m", "agentic_sdk.cli")


class Screen:
    def __init__(self, process, descriptor):
        self.process = process
        self._descriptor = descriptor
        self._shown = b""

    @property
    def text(self):
        return re.sub(r"\x1b\[[0-9;]*m|\r", "", self._shown.decode(errors="replace"))

    def until(self, pattern):
        while not (found := re.search(pattern, self.text)):
            assert self._read(), f"It ended without showing {pattern!r}:\n{self.text}"
        return found[0]

    def type(self, line):
        os.write(self._descriptor, f"{line}\n".encode())

    def ends(self, code=0):
        while self._read():
            pass
        assert self.process.wait(60) == code, self.text
        assert "Traceback" not in self.text
        return self.text

    def _read(self):
        with suppress(OSError):  # How a terminal says that its other end has closed.
            self._shown += (more := os.read(self._descriptor, 65536))
            return more
        return b""
