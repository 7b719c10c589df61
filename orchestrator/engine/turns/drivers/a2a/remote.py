"""A JSON-RPC client for A2A 1.0 and 0.3, with limits on the size of responses.

The A2A SDK's client is not used. It reads without a limit, and does not report whether a request
was sent, which the driver must know so that it never delegates twice.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass

import httpx

from orchestrator.domain.json import Json, JsonObject, compact
from orchestrator.engine.surfaces import a2ui
from orchestrator.engine.turns.drivers.a2a import faults, transport, wire
from orchestrator.engine.turns.drivers.metadata import GOVERNANCE
from orchestrator.infra.db.tables import new_id

_LEGACY_METHODS = {
    "SendMessage": "message/send",
    "SendStreamingMessage": "message/stream",
    "GetTask": "tasks/get",
    "CancelTask": "tasks/cancel",
}
_EXTENSIONS = f"{GOVERNANCE}, {a2ui.A2A_EXTENSION}"


@dataclass(frozen=True)
class Endpoint:
    url: httpx.URL
    is_legacy: bool
    streams: bool
    tenant: str | None


class Remote:
    def __init__(self, http: httpx.AsyncClient, endpoint: Endpoint, headers: Mapping[str, str]):
        self.streams = endpoint.streams
        self._http = http
        self._endpoint = endpoint
        self._headers = headers

    async def send(
        self, message: JsonObject, before_leaving: Callable[[], Awaitable[None]]
    ) -> AsyncGenerator[wire.Event]:
        """Sends a message given in 1.0 form, and yields the agent's events.

        `before_send` runs after the connection opens and before the message's first byte is sent.
        """
        params = {"message": message}
        if self._endpoint.is_legacy:
            parts = [{"kind": "text" if "text" in p else "data", **p} for p in message["parts"]]
            params = {
                "message": message | {"kind": "message", "role": "user", "parts": parts},
                "configuration": {"blocking": True},
            }
        method = "SendStreamingMessage" if self.streams else "SendMessage"
        async with aclosing(self._results(method, params, before_leaving)) as results:
            async for result in results:
                yield wire.event(result)

    async def get(self, task_id: str, *, with_history: bool) -> wire.Task:
        params = {"id": task_id} | ({} if with_history else {"historyLength": 0})
        return wire.read(wire.Task, await self._ask("GetTask", params), "its task")

    async def cancel(self, task_id: str) -> None:
        await self._ask("CancelTask", {"id": task_id})

    async def _ask(self, method: str, params: JsonObject) -> Json:
        try:
            async with asyncio.timeout(transport.LOOKUP_SECONDS):
                async with aclosing(self._results(method, params)) as results:
                    return await anext(results, None)
        except TimeoutError:
            raise faults.Lost(f"did not answer {method} in time") from None

    async def _results(
        self,
        method: str,
        params: JsonObject,
        before_leaving: Callable[[], Awaitable[None]] | None = None,
    ) -> AsyncGenerator[Json]:
        endpoint, headers = self._endpoint, httpx.Headers(self._headers)
        headers["content-type"] = "application/json"
        headers["accept"] = "text/event-stream" if "Streaming" in method else "application/json"
        if endpoint.is_legacy:
            method = _LEGACY_METHODS[method]
            headers.setdefault("x-a2a-extensions", _EXTENSIONS)
        else:
            headers["a2a-version"] = "1.0"
            headers.setdefault("a2a-extensions", _EXTENSIONS)
            params = params | ({"tenant": endpoint.tenant} if endpoint.tenant else {})
        call = {"jsonrpc": "2.0", "id": new_id(), "method": method, "params": params}
        content = compact(call).encode()
        headers["content-length"] = str(len(content))

        async def body() -> AsyncIterator[bytes]:
            if before_leaving:
                await before_leaving()
            yield content

        async with (
            transport.exchange(self._http, endpoint.url, headers, body()) as response,
            aclosing(transport.documents(response)) as answers,
        ):
            async for answer in answers:
                if not isinstance(answer, dict):
                    raise faults.malformed("its answer is not JSON-RPC")
                if isinstance(error := answer.get("error"), dict):
                    raise faults.rpc_error(error.get("code"), error.get("message"))
                yield answer.get("result")
