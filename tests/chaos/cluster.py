"""PostgreSQL with a synchronous standby, behind an address that moves in a failover."""

import asyncio
import shutil
import subprocess
import time
from itertools import count

import asyncpg

from orchestrator_cli.embedded.postgres import Postgres
from tests.support.processes import kill_family

PATIENCE_SECONDS = 120
UNREPLICATED_SECONDS = 2
READ_ONLY_SECONDS = 1


def query(server, statement):
    async def fetch():
        connection = await asyncpg.connect(server.database_url)
        try:
            return await connection.fetchval(statement)
        finally:
            await connection.close()

    return asyncio.run(fetch())


class Standby(Postgres):
    def __init__(self, folder, primary):
        super().__init__(folder)
        self._primary = primary

    def _create_cluster(self, initdb):
        shutil.copy(self._primary._password_file, self._password_file)
        command = [initdb.with_name("pg_basebackup"), "--dbname", self._primary.database_url]
        options = ["--checkpoint=fast", "--write-recovery-conf", "--no-sync", "--no-manifest"]
        subprocess.run([*command, "--pgdata", self._cluster, *options], check=True)
        owner = self._primary._cluster.stat()
        subprocess.run(["chown", "-R", f"{owner.st_uid}:{owner.st_gid}", self._cluster], check=True)

    def _is_ready(self):
        return super()._is_ready() or (
            self._lock_file.exists() and self._lock_file.read_bytes().rstrip().endswith(b"standby")
        )


class Cluster:
    def __init__(self, deployment, folder, proxy, is_synchronous):
        self._deployment, self._proxy, self._is_synchronous = deployment, proxy, is_synchronous
        self._folders = (folder / f"standby-{number}" for number in count(1))
        self.primary = deployment.servers.postgres
        self.url = proxy.route("postgres", self.primary.database_url)

    def add_standby(self):
        _set(self.primary, "wal_keep_size", "1GB")
        self._standby = Standby(next(self._folders), self.primary)
        self._deployment.callback(self._standby.stop)
        self._standby.start()
        if self._is_synchronous:
            _set(self.primary, "synchronous_standby_names", "*")
        self._await_standby()

    def fail_over(self, before_the_kill):
        """The standby loses touch first, so the primary dies with commits that only it has."""
        self._await_standby()
        _set(self._standby, "primary_conninfo", "")
        time.sleep(UNREPLICATED_SECONDS)
        before_the_kill()
        kill_family(self.primary.pid)
        self.primary = self._standby
        self._proxy.route("postgres", self.primary.database_url)
        time.sleep(READ_ONLY_SECONDS)
        _set(self.primary, "synchronous_standby_names", "")
        assert query(self.primary, f"select pg_promote(true, {PATIENCE_SECONDS})")
        self.add_standby()

    def _await_standby(self):
        state = "sync" if self._is_synchronous else "async"
        streams = "select sync_state from pg_stat_replication where state = 'streaming'"
        deadline = time.monotonic() + PATIENCE_SECONDS
        while query(self.primary, streams) != state:
            assert time.monotonic() < deadline, self._standby.log_path.read_text()
            time.sleep(0.2)


def _set(server, name, value):
    query(server, f"alter system set {name} = '{value}'")
    query(server, "select pg_reload_conf()")
