"""A client that stops reading is dropped, and nothing piles up for it."""

import asyncio
from itertools import count

import pytest
from sse_starlette.sse import SendTimeoutError

from orchestrator.api.sse import event_stream


@pytest.mark.anyio
async def test_a_stalled_reader_is_dropped_and_no_more_is_read_for_it(monkeypatch):
    numbers, never = count(1), asyncio.Event()

    async def events():
        for number in numbers:
            yield number, {"type": "CUSTOM"}

    async def send(message):
        if message["type"] == "http.response.body":
            await never.wait()

    response = event_stream(events())
    response.ping_interval = 0.001
    monkeypatch.setattr("orchestrator.api.sse._STALLED_READER_SECONDS", 0.001)
    with pytest.RaisesGroup(SendTimeoutError, allow_unwrapped=True, flatten_subgroups=True):
        await response({"type": "http", "method": "GET"}, never.wait, send)
    assert next(numbers) == 2
