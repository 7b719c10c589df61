"""Creates Pydantic AI models for Groq's API."""

from collections.abc import AsyncIterator

import httpx
import httpx2
from groq import AsyncGroq
from pydantic_ai.models import Model
from pydantic_ai.models.groq import GroqModel
from pydantic_ai.providers.groq import GroqProvider

from orchestrator.infra.clients.models.providers import without_ambient_headers
from orchestrator.infra.clients.models.spec import ModelSpec


async def language_models(spec: ModelSpec, key: str, http: httpx2.AsyncClient) -> list[Model]:
    transport = _Transport(http, f"{spec.address.rstrip('/')}/chat/completions")
    client = AsyncGroq(
        api_key=key,
        base_url=spec.address,
        http_client=httpx.AsyncClient(transport=transport, trust_env=False),
        max_retries=0,
    )
    provider = GroqProvider(groq_client=without_ambient_headers(client))
    return [GroqModel(spec.name, provider=provider)]


class _Transport(httpx.AsyncBaseTransport):
    """Groq's library takes only httpx. This sends its request through our guarded httpx2 client."""

    def __init__(self, http: httpx2.AsyncClient, url: str):
        self._http, self._url = http, url

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        headers = {name: value for name, value in request.headers.items() if name != "host"}
        del headers["accept-encoding"]
        ours = self._http.build_request("POST", self._url, headers=headers, content=request.content)
        response = await self._http.send(ours, stream=True)
        return httpx.Response(
            response.status_code, headers=response.headers.raw, stream=_Stream(response)
        )


class _Stream(httpx.AsyncByteStream):
    def __init__(self, response: httpx2.Response):
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._response.aiter_raw():
            yield chunk

    async def aclose(self) -> None:
        await self._response.aclose()
