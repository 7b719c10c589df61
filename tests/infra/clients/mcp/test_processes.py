"""The life of stdio servers' processes."""

import asyncio
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from orchestrator.domain.calls import (
    MAX_RESULT_BYTES,
    NotSent,
    ResultLost,
    ResultTooLarge,
    ServerDown,
)
from orchestrator.infra.clients.mcp import McpClients, StdioServer
from tests.infra.clients.mcp.calling import address, call
from tests.support.stack import WAIT
from tests.support.tool_server import ToolServer

ROUGH = StdioServer(
    sys.executable, (str(Path(__file__).with_name("rough_server.py")),), (("KEY", "SECRET"),)
)


@pytest.fixture
async def clients():
    async with McpClients() as clients:
        yield clients


async def pid(clients, tool="pid", **options):
    return (await call(clients, ROUGH, tool, **options)).structured["pid"]


async def test_a_child_gets_its_own_variables_and_none_of_ours(clients, monkeypatch):
    monkeypatch.setenv("ORCHESTRATOR_SECRET_KEY", "ours")
    environment = (await call(clients, ROUGH, "environment")).structured
    assert environment["KEY"] == "SECRET"
    assert "PATH" in environment
    assert "ORCHESTRATOR_SECRET_KEY" not in environment


async def test_a_slow_start_goes_on_after_the_caller_has_given_up(clients, tmp_path):
    gate = tmp_path / "gate"
    server = replace(ROUGH, args=(*ROUGH.args, str(gate)))
    for _ in range(3):
        with pytest.raises(NotSent, match="still starting"):
            await call(clients, server, "pid", send_within=0.05)
    gate.touch()
    await call(clients, server, "pid")
    # This server exits on the probe for the stateless version, which costs the second start.
    assert (tmp_path / "gate.starts").read_text().count("started") == 2


async def test_a_missing_program_is_named(clients, tmp_path):
    with pytest.raises(NotSent, match=r"could not start .*absent \(No such file"):
        await clients.list_tools(StdioServer(str(tmp_path / "absent")))


async def test_a_crash_is_logged_without_the_servers_secrets(clients, caplog):
    with pytest.raises(ResultLost, match="exited with status 1"):
        await call(clients, ROUGH, "crash")
    assert "bad key ***" in caplog.text
    assert "SECRET" not in caplog.text


async def test_calls_that_a_dead_server_never_read_are_not_sent(clients):
    process = psutil.Process(await pid(clients, "stop_reading"))
    unread = [
        asyncio.create_task(call(clients, ROUGH, "pid", {"padding": "x" * size}))
        for size in (1, 2**20, 1)
    ]
    with pytest.raises(NotSent, match="did not answer"):
        await asyncio.create_task(call(clients, ROUGH, "queued_behind_them", timeout=0.1))
    process.kill()
    outcomes = await asyncio.gather(*unread, return_exceptions=True)
    assert [type(outcome) for outcome in outcomes] == [ServerDown] * 3


async def test_a_bad_line_fails_only_the_call_that_it_answers(clients):
    before = await pid(clients)
    with pytest.raises(ResultTooLarge):
        await call(clients, ROUGH, "big", {"bytes": MAX_RESULT_BYTES})
    with pytest.raises(ResultLost, match="not a JSON-RPC response"):
        await call(clients, ROUGH, "garble")
    assert await pid(clients) == before


async def test_the_servers_own_requests_are_answered(clients):
    pong = await call(clients, ROUGH, "ask", {"method": "ping"})
    refusal = await call(clients, ROUGH, "ask", {"method": "elicitation/create"})
    assert pong.structured == {"jsonrpc": "2.0", "id": "q", "result": {}}
    assert refusal.structured["error"]["code"] == -32601


@pytest.mark.parametrize("limit", ["max_processes", "max_connections"])
async def test_users_past_a_limit_take_turns_and_never_share_a_process(limit):
    async with McpClients(**{limit: 2}) as clients:
        pids = await asyncio.gather(*(pid(clients, user=f"user-{n}") for n in range(5)))
        assert len(set(pids)) == 5
        assert sum(map(psutil.pid_exists, pids)) <= 2


async def test_an_idle_process_is_ended():
    async with McpClients(idle_seconds=0.05) as clients:
        first = await pid(clients)
        async with asyncio.timeout(WAIT):
            while psutil.pid_exists(first):  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        assert await pid(clients) != first


@pytest.mark.parametrize("stdio", [True, False])
async def test_closing_ends_the_calls_in_flight(stdio):
    with ToolServer(stdio=stdio) as tools:
        async with McpClients() as clients:
            held = asyncio.create_task(call(clients, address(tools, stdio), "hold", {"key": "k"}))
            await asyncio.to_thread(tools.wait_for_call, "hold")
        with pytest.raises(ResultLost) as lost:
            await held
        assert not lost.value.timed_out
        with pytest.raises(NotSent, match="shutting down"):
            await call(clients, address(tools, stdio), "pay")
