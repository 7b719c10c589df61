import gzip
import tracemalloc

import httpx
import pytest

from orchestrator.governance.guardrails import endpoint
from orchestrator.governance.guardrails.detectors import ScreeningError
from orchestrator.governance.guardrails.tables import GuardrailSpec

pytestmark = pytest.mark.anyio


async def test_a_compressed_answer_is_refused_before_it_fills_the_memory():
    packed = gzip.compress(bytes(64 * 2**20), compresslevel=1)

    def answer(request):
        headers = {"content-encoding": "gzip"}
        return httpx.Response(200, headers=headers, stream=httpx.ByteStream(packed))

    spec = GuardrailSpec.model_construct(detector="classifier", url="http://classifier.invalid")
    async with httpx.AsyncClient(transport=httpx.MockTransport(answer)) as http:
        tracemalloc.start()
        try:
            with pytest.raises(ScreeningError, match="over 1 MiB"):
                await endpoint.post(http, spec, {}, "{}")
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()

    assert peak < 32 * 2**20
