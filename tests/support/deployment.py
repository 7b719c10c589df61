"""PostgreSQL and Temporal as outside servers, with `api` and `worker` processes on them."""

import secrets
import subprocess
from contextlib import ExitStack

from orchestrator_cli.embedded import embedded_servers
from tests.support import template_cluster
from tests.support.processes import ORCHESTRATOR, Program, environment
from tests.support.stack import connected
from tests.support.tcp_relay import TcpRelay


class Deployment(ExitStack):
    def __init__(self, folder, cold=False):
        """With `cold`, the database is empty until `migrate`, and no process is a warm fork."""
        super().__init__()
        self._folder, self._cold = folder, cold

    def __enter__(self):
        if not self._cold:
            template_cluster.seed(self._folder)
        self.servers = self.enter_context(
            embedded_servers(self._folder, postgres=True, temporal=True)
        )
        self.settings = {
            "ORCHESTRATOR_DATABASE_URL": self.servers.database_url,
            "ORCHESTRATOR_TEMPORAL_ADDRESS": self.servers.temporal_address,
            "ORCHESTRATOR_SECRET_KEY": secrets.token_hex(32),
            "ORCHESTRATOR_ADMIN_TOKEN": secrets.token_hex(16),
        }
        return self

    def relay_postgres(self):
        """Processes that start from here on reach PostgreSQL through `relay`."""
        self.relay = self.enter_context(TcpRelay(self.servers.database_url))
        self.settings["ORCHESTRATOR_DATABASE_URL"] = self.relay.url

    def command(self, *arguments, **overrides):
        return subprocess.run(
            [ORCHESTRATOR, *arguments],
            env=environment(**self.settings | overrides),
            capture_output=True,
            text=True,
        )

    def migrate(self):
        finished = self.command("migrate")
        assert finished.returncode == 0, finished.stderr

    def start(self, part, **overrides):
        return self.enter_context(Program(part, **{"cold": self._cold} | self.settings | overrides))

    def operator(self, api):
        return self.enter_context(connected(api.url, self.settings["ORCHESTRATOR_ADMIN_TOKEN"]))
