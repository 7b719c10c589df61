"""Runs `orchestrator` in a fork of a process that has already imported it.

Importing is most of what a start costs. The fork is still a process of its own, which runs the
real `main` and can be stalled or killed. Its retries use shorter delays.
"""

import multiprocessing
import os
import sys
from contextlib import suppress
from subprocess import TimeoutExpired
from unittest import mock

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.support.preload"])


class WarmProcess:
    """Has the part of `subprocess.Popen` that the tests use."""

    def __init__(self, arguments, env, log_path, constants=None):
        reader, writer = _forks.Pipe(duplex=False)
        self._process = _forks.Process(
            target=_main, args=(arguments, env, writer, log_path, constants or {})
        )
        with reader, writer:
            self._process.start()
            self.stdout = open(os.dup(reader.fileno()))  # noqa: PTH123, SIM115
        self.pid, self.returncode = self._process.pid, None

    def send_signal(self, number):
        if self._process.is_alive():
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def communicate(self, timeout):
        self._process.join(timeout)
        self.returncode = self._process.exitcode
        if self.returncode is None:
            raise TimeoutExpired("orchestrator", timeout)
        self.stdout.close()
        self._process.close()


def _main(arguments, env, stdout, log_path, constants):
    from orchestrator_cli.main import main

    for name, value in constants.items():
        mock.patch(name, value).start()
    os.dup2(stdout.fileno(), 1)
    os.dup2(os.open(log_path, os.O_WRONLY | os.O_APPEND), 2)
    sys.stdout, sys.stderr = (
        os.fdopen(number, "w", buffering=1, closefd=False) for number in (1, 2)
    )
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["orchestrator", *arguments]
    main()
