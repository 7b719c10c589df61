"""Questions in mid-call over stdio, where a question does not say whose it is."""

import asyncio
import json

import pytest

from orchestrator.domain.calls import ResultLost
from orchestrator.infra.clients.mcp import McpClients, StdioServer
from tests.infra.clients.mcp.asking_server import command, question
from tests.infra.clients.mcp.calling import call, text

ONE = {"rounds": [{"a": question()}]}
DECLINE = {"action": "decline"}


class Person:
    def __init__(self):
        self.asked = asyncio.Event()
        self.withdrawn = asyncio.Event()
        self.answer = asyncio.Future()

    async def __call__(self, params):
        self.asked.set()
        try:
            return await self.answer
        except asyncio.CancelledError:
            self.withdrawn.set()
            raise


async def declines(params):
    return DECLINE


@pytest.fixture
async def book(tmp_path):
    program, *args = command(tmp_path / "log", "--handshake")
    server = StdioServer(program, tuple(args))
    async with McpClients() as clients:
        yield lambda arguments, **options: call(clients, server, "book", arguments, **options)


async def test_a_question_that_could_be_another_calls_is_refused(book):
    first, second = Person(), Person()
    waiting = asyncio.create_task(book(ONE, ask=first))
    await first.asked.wait()

    refused = await book(ONE, ask=second)
    first.answer.set_result(DECLINE)

    assert "another call to this server was unfinished" in text(refused)
    assert not second.asked.is_set()
    assert json.loads(text(await waiting)) == [{"a": DECLINE}]


async def test_the_clock_runs_again_after_an_answer_and_the_lost_call_takes_no_question(book):
    with pytest.raises(ResultLost, match="did not answer within"):
        await book(ONE | {"linger": 60}, ask=declines, timeout=0.5)

    assert "was unfinished" in text(await book(ONE, ask=declines))
    assert json.loads(text(await book(ONE, ask=declines))) == [{"a": DECLINE}]


async def test_a_question_that_the_server_takes_back_is_withdrawn_at_once(book):
    person = Person()
    running = asyncio.create_task(book(ONE | {"patience": 0.3, "linger": 60}, ask=person))

    await person.withdrawn.wait()

    assert running.cancel()
    await asyncio.wait([running])
