"""An event's values are counted before they are parsed."""

import json

import pytest

from orchestrator.domain.json import MAX_PARSED_VALUES, parse
from orchestrator.domain.segments import AgentFault
from orchestrator.engine.turns.drivers.limits import SegmentLimits
from orchestrator.engine.turns.drivers.sse import read_sse

TOO_MANY = "[" + "{}," * MAX_PARSED_VALUES + "{}]"


async def events_in(data):
    async def chunks():
        yield f"data: {data}\n\n".encode()

    return [frame.data async for frame in read_sse(chunks(), SegmentLimits())]


async def test_an_event_with_too_many_values_ends_the_run():
    with pytest.raises(AgentFault, match="1,000,000 JSON values in one event") as raised:
        await events_in(TOO_MANY)
    assert raised.value.is_final


async def test_what_is_inside_a_string_is_one_value():
    quoted = json.dumps({"text": 'a \\" b ' + TOO_MANY})
    assert await events_in(quoted) == [quoted]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_document_with_too_many_values_is_not_parsed(encoding):
    with pytest.raises(ValueError, match="more than 1,000,000 values"):
        parse(TOO_MANY.encode(encoding))
