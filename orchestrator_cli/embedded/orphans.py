"""End server processes that outlived their parent.

They are known by a tag on the command line. A recorded process id would not do: it may have been
reused, it may never have been written, and it does not cover PostgreSQL's own children.
"""

import signal
import time
from contextlib import suppress

import psutil

from orchestrator_cli.embedded.errors import EmbeddedError

# First a clean shutdown, then force; each with the seconds that it is given.
ESCALATION = ((signal.SIGINT, 2), (signal.SIGKILL, 10))


def end_tagged_processes(name: str, tag: str) -> None:
    for stop_signal, seconds in ESCALATION:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if not (processes := _tagged(name, tag)):
                return
            for process in processes:
                with suppress(psutil.Error):
                    process.send_signal(stop_signal)
            while any(map(_is_alive, processes)) and time.monotonic() < deadline:
                time.sleep(0.02)
    if survivors := [str(process.pid) for process in _tagged(name, tag)]:
        raise EmbeddedError(
            f"An earlier {name} still uses this data directory and cannot be ended. "
            f"End process {', '.join(survivors)}, then start again."
        )


def _tagged(name: str, tag: str) -> list[psutil.Process]:
    tagged = []
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.name() == name and tag in " ".join(process.cmdline()):
                tagged.append(process)
    return tagged


def _is_alive(process: psutil.Process) -> bool:
    # A zombie holds nothing, and stays for ever under an init that does not reap.
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
