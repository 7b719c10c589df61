import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import asyncpg
import psutil
import pytest
from temporalio.client import Client, WorkflowExecutionStatus

from orchestrator_cli.embedded import EmbeddedError, Postgres, Temporal, embedded_servers

pytestmark = pytest.mark.anyio

HOLDER = """
import pathlib, sys
from orchestrator_cli.embedded import embedded_servers
with embedded_servers(pathlib.Path(sys.argv[1]), postgres=True, temporal=True) as servers:
    try:
        print(servers.database_url, servers.temporal_address, flush=True)
        sys.stdin.readline()
    except KeyboardInterrupt:
        print("draining", flush=True)
        sys.stdin.readline()
        raise
"""


@contextmanager
def holder(data_dir):
    """Another process that runs the servers, in a process group of its own, as a shell would."""
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER, data_dir],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        yield process


def both(data_dir):
    return embedded_servers(data_dir, postgres=True, temporal=True)


def descendants(pid=None):
    return psutil.Process(pid).children(recursive=True)


def living(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def wait_until(condition):
    while not condition():
        time.sleep(0.005)


async def query(url, sql):
    connection = await asyncpg.connect(url)
    try:
        return await connection.fetchval(sql)
    finally:
        await connection.close()


async def write(database_url, temporal_address):
    await query(database_url, "create table kept as select 'written' as word")
    client = await Client.connect(temporal_address)
    await client.start_workflow("waiting", id="kept", task_queue="unserved")


async def assert_kept(database_url, temporal_address):
    assert await query(database_url, "select word from kept") == "written"
    client = await Client.connect(temporal_address)
    workflow = await client.get_workflow_handle("kept").describe()
    assert workflow.status == WorkflowExecutionStatus.RUNNING


async def test_two_awkward_private_directories_run_side_by_side(tmp_path):
    private = tmp_path / "private"
    private.mkdir(mode=0o700)
    awkward = private / "it's 100% é?#" / ("long" * 50)

    with both(awkward) as first, both(private / "plain") as second:
        await write(first.database_url, first.temporal_address)
        await write(second.database_url, second.temporal_address)
        await query(first.database_url, "create extension vector")
        assert await query(first.database_url, "select '[0,3]'::vector <-> '[4,0]'") == 5
        assert first.exited() is None

    assert private.stat().st_mode & 0o777 == 0o700


async def test_postgres_admits_only_its_password_on_loopback(tmp_path):
    with embedded_servers(tmp_path, postgres=True, temporal=False) as servers:
        url = servers.database_url
        with pytest.raises(asyncpg.InvalidPasswordError):
            await query(url.replace(urlsplit(url).password, "wrong"), "select 1")
        assert await query(url, "show listen_addresses") == "127.0.0.1"
        assert servers.temporal_address is None


def test_a_directory_in_use_is_refused_until_it_is_free(tmp_path):
    with (
        embedded_servers(tmp_path, postgres=False, temporal=False),
        pytest.raises(EmbeddedError, match=r"Another orchestrator is using .*--data-dir"),
        both(tmp_path),
    ):
        pass
    with embedded_servers(tmp_path, postgres=False, temporal=False) as servers:
        assert servers.database_url is None


def test_a_file_is_refused_as_the_data_directory(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(EmbeddedError, match=r"Cannot use .*--data-dir"), both(tmp_path / "file"):
        pass


@pytest.mark.parametrize("with_children", [False, True], ids=["parent", "whole tree"])
async def test_a_restart_after_kill_9_keeps_the_data_and_ends_orphans(tmp_path, with_children):
    with holder(tmp_path) as process:
        await write(*process.stdout.readline().split())
        children = descendants(process.pid)
        process.kill()
        kill(children if with_children else [])

    with both(tmp_path) as servers:
        assert living(children) == []
        await assert_kept(servers.database_url, servers.temporal_address)


async def test_a_first_start_that_was_killed_halfway_is_done_again(tmp_path):
    with holder(tmp_path) as process:
        wait_until(lambda: (tmp_path / "temporal" / "temporal.db").exists())
        children = descendants(process.pid)
        process.kill()
        kill(children)

    with both(tmp_path) as servers:
        await write(servers.database_url, servers.temporal_address)
        await assert_kept(servers.database_url, servers.temporal_address)


def test_a_stale_lock_file_that_names_a_living_process_harms_nothing(tmp_path):
    postgres = Postgres(tmp_path)
    postgres.start()
    lock_file = postgres.directory / "data" / "postmaster.pid"
    _, rest = lock_file.read_text().split("\n", 1)
    user = psutil.Process(postgres.pid).uids().real
    postgres.stop()

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=user) as bystander:
        lock_file.write_text(f"{bystander.pid}\n{rest}")
        with embedded_servers(tmp_path, postgres=True, temporal=False) as servers:
            assert lock_file.read_text().startswith(f"{servers.postgres.pid}\n")
        assert bystander.poll() is None


async def test_ctrl_c_reaches_the_servers_only_after_the_holder_has_drained(tmp_path):
    with holder(tmp_path) as process:
        addresses = process.stdout.readline().split()
        children = descendants(process.pid)
        os.killpg(process.pid, signal.SIGINT)
        assert process.stdout.readline() == "draining\n"
        await write(*addresses)

    assert living(children) == []


def test_ctrl_c_during_the_first_start_leaves_no_process(tmp_path):
    with holder(tmp_path) as process:
        wait_until(lambda: any(tmp_path.glob("postgresql/*/PG_VERSION")))
        children = descendants(process.pid)
        os.killpg(process.pid, signal.SIGINT)

    assert children
    assert living(children) == []


async def test_a_killed_server_is_named_and_restarts_on_the_same_address(tmp_path):
    with both(tmp_path) as servers:
        addresses = servers.database_url, servers.temporal_address
        await write(*addresses)
        for server in (servers.postgres, servers.temporal):
            os.kill(server.pid, signal.SIGKILL)
            wait_until(servers.exited)
            assert servers.exited() == (
                f"{server.name} was killed by signal 9. Its log is {server.log_path}"
            )
            server.start()

        await assert_kept(*addresses)


def test_a_failure_halfway_through_starting_shows_the_log_and_leaves_no_process(tmp_path):
    with embedded_servers(tmp_path, postgres=True, temporal=False) as servers:
        settings = servers.postgres.directory / "data" / "postgresql.conf"
    settings.write_text("no_such_setting = 1\n")
    before = descendants()

    with (
        pytest.raises(EmbeddedError, match=r"(?s)PostgreSQL exited.*server\.log.*no_such_setting"),
        both(tmp_path),
    ):
        pass

    assert set(psutil.Process().children()) <= set(before)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can hold a port for another.")
@pytest.mark.parametrize("kind", [Postgres, Temporal])
def test_a_servers_port_is_held_before_it_listens(tmp_path, kind):
    server = kind(tmp_path)

    with socket.socket() as other, pytest.raises(OSError, match="Address already in use"):
        other.bind(("127.0.0.1", server.port))


def test_a_port_that_something_else_took_is_not_mistaken_for_temporal(tmp_path):
    temporal = Temporal(tmp_path)
    with (
        socket.create_server(("127.0.0.1", temporal.port)),
        pytest.raises(EmbeddedError, match="address already in use"),
    ):
        temporal.start()
