"""Temporal's development server on a loopback port, keeping its state in SQLite."""

import re
from pathlib import Path

from orchestrator_cli.embedded.process import HOST, ServerProcess
from orchestrator_cli.embedded.programs import TEMPORAL

DATABASE = "temporal.db"
TUNING = (
    "--sqlite-pragma=journal_mode=WAL",
    "--sqlite-pragma=synchronous=FULL",
    "--dynamic-config-value=system.enableActivityEagerExecution=true",
    # The default rate stalls each step of a workflow by up to 50 ms.
    "--dynamic-config-value=history.transferProcessorMaxPollRPS=1000",
    "--dynamic-config-value=matching.enableFairness=true",
    # Tenants take turns only within a partition, and one server gains nothing from more.
    "--dynamic-config-value=matching.numTaskqueueReadPartitions=1",
    "--dynamic-config-value=matching.numTaskqueueWritePartitions=1",
)


class Temporal(ServerProcess):
    name = "Temporal"
    program = TEMPORAL
    tuning: tuple[str, ...] = TUNING

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"

    @property
    def _creating_mark(self) -> Path:
        return self.directory / "creating"

    def _launch(self, executable: Path) -> None:
        # Temporal never finishes a schema that an interrupted first start left half made.
        if self._creating_mark.exists() or not (self.directory / DATABASE).exists():
            self._creating_mark.touch()
            for leftover in self.directory.glob(f"{DATABASE}*"):
                leftover.unlink()
        # The server picks free ports for its other listeners.
        options = [f"--ip={HOST}", f"--port={self.port}", "--headless", "--log-level=warn"]
        # A relative name, since it is spliced into a URL. The env file only carries the tag.
        options += [f"--db-filename={DATABASE}", f"--env-file={self._tag}.yaml"]
        self._spawn([executable, "server", "start-dev", *options, *self.tuning], cwd=self.directory)

    def _is_ready(self) -> bool:
        # The port opens before the services behind it have started; the banner comes after.
        if not re.search(rb"Server:\s+\S+:%d\b" % self.port, self.log_path.read_bytes()):
            return False
        self._creating_mark.unlink(missing_ok=True)
        return True
