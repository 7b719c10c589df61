"""A release's data directory, as files that suit a repository."""

import gzip
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from orchestrator_cli.embedded import embedded_servers, locate
from orchestrator_cli.embedded.programs import POSTGRES
from tests.support.processes import Program

FOLDER = Path(__file__).with_name("releases")
RELEASES = sorted(FOLDER.glob("*"))
TOKEN = "the-token-of-every-stored-release"
_SETTINGS = {
    "ORCHESTRATOR_SECRET_KEY": "the-key-of-every-stored-release-0",
    "ORCHESTRATOR_ADMIN_TOKEN": TOKEN,
}
# However long ago it was stored. Temporal's timers have fired since, which only wakes a workflow.
_POSTPONE = "update surfaces set expires_at = now() + interval '1 day' where status = 'pending'"


def serving(data_dir):
    return Program("serve", "--data-dir", data_dir, **_SETTINGS)


def write(file, text):
    file.write_bytes(gzip.compress(text.encode(), mtime=0))


def read(file):
    return gzip.decompress(file.read_bytes()).decode()


def as_far_as(now, then):
    """`now`, without the fields that `then` did not have."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_far_as(now[key], then[key]) for key in now.keys() & then.keys()}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_far_as, now, then))
    return now


def save(data_dir, release):
    with embedded_servers(data_dir, postgres=True, temporal=False) as servers:
        write(release / "postgres.sql.gz", _run("pg_dump", servers, "--no-owner"))
    with closing(sqlite3.connect(data_dir / "temporal/temporal.db")) as temporal:
        (release / "temporal.db.gz").write_bytes(gzip.compress(temporal.serialize(), mtime=0))


def load(release, data_dir):
    with embedded_servers(data_dir, postgres=True, temporal=False) as servers:
        options = ("--no-psqlrc", "--set=ON_ERROR_STOP=1")
        _run("psql", servers, *options, given=read(release / "postgres.sql.gz"))
        _run("psql", servers, *options, given=_POSTPONE)
    (data_dir / "temporal").mkdir(exist_ok=True)
    temporal = gzip.decompress((release / "temporal.db.gz").read_bytes())
    (data_dir / "temporal/temporal.db").write_bytes(temporal)


def _run(program, servers, *options, given=""):
    command = [locate(replace(POSTGRES, executable=program)), *options, servers.database_url]
    return subprocess.check_output(command, input=given, text=True)
