"""The `orchestrator` program, run as users run it."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from agentic_sdk.cli.ports import ReservedPort
from tests.support import template_cluster
from tests.support.warm_start import WarmProcess

ORCHESTRATOR = str(Path(sys.executable).with_name("orchestrator"))


def environment(**settings):
    """Without the developer's own settings, so that no test reaches a real deployment."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name in ("ORCHESTRATOR_CACHE_DIR", "ORCHESTRATOR_PROGRAMS_DIR")
        or not name.startswith(("ORCHESTRATOR_", "AGENTIC_", "OTEL_", "PYTHONDONTWRITEBYTECODE"))
    }
    return inherited | {name: str(value) for name, value in settings.items()}


def family_of(pid):
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def kill_family(pid):
    """kill -9, of a process and all its children."""
    for process in family_of(pid):
        with suppress(psutil.NoSuchProcess):
            process.kill()


def wipe_temporal(temporal):
    """Kills the server and deletes its database. `start` then begins with an empty one."""
    kill_family(temporal.pid)
    for file in temporal.directory.glob("temporal.db*"):
        file.unlink()


class Program:
    """`serve`, `api` or `worker`. It can be killed, and started again on the same port.

    With `cold` it starts exactly as a user's does. Otherwise it is forked from a warm process, and
    a new data directory gets a copy of a migrated cluster. A fork gets the `constants`, which are
    given by their full names.
    """

    def __init__(self, *arguments, cold=False, constants=None, **settings):
        assert not (cold and constants)
        self._cold, self._constants = cold, constants or {}
        self.arguments = [str(argument) for argument in arguments]
        self.environment = environment(**settings)
        self.process = None
        self.url = self.token = None
        self._port = ReservedPort()
        self._log = tempfile.NamedTemporaryFile("a+")  # noqa: SIM115

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        self._log.close()

    def launch(self):
        listens = [] if self.arguments[0] == "worker" else ["--port", str(self._port.number)]
        arguments = [*self.arguments, *listens, "--json"]
        if not self._cold:
            if "--data-dir" in arguments and "ORCHESTRATOR_DATABASE_URL" not in self.environment:
                template_cluster.seed(arguments[arguments.index("--data-dir") + 1])
            self.process = WarmProcess(arguments, self.environment, self._log.name, self._constants)
            return
        self.process = subprocess.Popen(
            [ORCHESTRATOR, *arguments],
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
        )

    def start(self):
        self.launch()
        line = self.process.stdout.readline()
        assert line, f"It did not start:\n{self.log()}"
        ready = json.loads(line)
        self.url, self.token = ready["url"], ready.get("token") or self.token
        return self

    def family(self):
        return family_of(self.process.pid)

    def kill(self):
        kill_family(self.process.pid)
        self._reap()

    @contextmanager
    def stalled(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def stop(self, how=signal.SIGTERM):
        if self.process:
            self.process.send_signal(signal.SIGCONT)
            self.process.send_signal(how)
            return self._reap()
        return None

    def log(self):
        self._log.seek(0)
        return self._log.read()

    def _reap(self):
        process, self.process = self.process, None
        process.communicate(timeout=60)
        return process.returncode
