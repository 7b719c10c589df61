"""An agent's stream means the same wherever the network cuts it."""

import pytest

from orchestrator.engine.turns.drivers.limits import SegmentLimits
from orchestrator.engine.turns.drivers.sse import read_sse

pytestmark = pytest.mark.anyio

STREAM = (
    "\ufeffdata: é\u2028\ndata:  b\n\n: ping\n\nevent: x\nid: 1\ndata:c\n\ndata: [DONE]\n\ndata: d"
)


@pytest.mark.parametrize("ending", ["\n", "\r", "\r\n"])
async def test_a_stream_is_read_alike_in_chunks_of_any_size(ending):
    stream = STREAM.replace("\n", ending).encode()

    async def chunks(size):
        for start in range(0, len(stream), size):
            yield stream[start : start + size]

    for size in range(1, len(stream) + 1):
        frames = [frame async for frame in read_sse(chunks(size), SegmentLimits())]
        assert frames == [("message", "é\u2028\n b"), ("x", "c"), ("message", "d")]
