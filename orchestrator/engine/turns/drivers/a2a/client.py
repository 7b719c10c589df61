"""A JSON-RPC client for A2A 1.0 and 0.3, with limits on the size of responses.

The A2A SDK's client is not used. It reads without a limit, and does not report whether a request
was sent, which the driver must know so that it never delegates twice.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass

import httpx

from orchestrator.domain.json import Json, JsonObject, compact, parse
from orchestrator.domain.segments import AgentFault
from orchestrator.engine.surfaces import a2ui
from orchestrator.engine.turns.drivers.a2a import errors, wire
from orchestrator.engine.turns.drivers.errors import address_blocked
from orchestrator.engine.turns.drivers.limits import Quota, SegmentLimits
from orchestrator.engine.turns.drivers.metadata import GOVERNANCE
from orchestrator.engine.turns.drivers.sse import EVENT_STREAM, read_sse
from orchestrator.infra.clients.address_guard import find_address_refusal
from orchestrator.infra.db.tables import new_id

_LEGACY_METHODS = {
    "SendMessage": "message/send",
    "SendStreamingMessage": "message/stream",
    "GetTask": "tasks/get",
    "CancelTask": "tasks/cancel",
}
_EXTENSIONS = f"{GOVERNANCE}, {a2ui.A2A_EXTENSION}"
# Some agents compare these literally, and call plain text "text".
_OUTPUT_MODES = ["text/plain", "text", "text/markdown", "application/json", *wire.A2UI_TYPES, "*/*"]
_LEGACY_FILE_FIELDS = {"raw": "bytes", "url": "uri", "mediaType": "mimeType", "filename": "name"}
LIMITS = SegmentLimits()
LOOKUP_SECONDS = 20


@dataclass(frozen=True)
class Endpoint:
    url: httpx.URL
    is_legacy: bool
    streams: bool
    tenant: str | None
    is_governed: bool
    """Whether the card declares the governance extension."""


class A2aClient:
    def __init__(self, http: httpx.AsyncClient, endpoint: Endpoint, headers: Mapping[str, str]):
        self.streams = endpoint.streams
        self.is_governed = endpoint.is_governed
        self._http = http
        self._endpoint = endpoint
        self._headers = headers

    async def send(
        self, message: JsonObject, before_send: Callable[[], Awaitable[None]]
    ) -> AsyncGenerator[wire.Event]:
        """Sends a message given in 1.0 form, and yields the agent's events.

        `before_send` runs after the connection opens and before the message's first byte is sent.
        """
        configuration: JsonObject = {"acceptedOutputModes": _OUTPUT_MODES}
        if self._endpoint.is_legacy:
            parts = [_legacy_part(part) for part in message["parts"]]
            message = message | {"kind": "message", "role": "user", "parts": parts}
            configuration["blocking"] = True
        params = {"message": message, "configuration": configuration}
        method = "SendStreamingMessage" if self.streams else "SendMessage"
        async with aclosing(self._results(method, params, before_send)) as results:
            async for result in results:
                yield wire.event(result)

    async def get(self, task_id: str, *, with_history: bool) -> wire.Task:
        params = {"id": task_id} | ({} if with_history else {"historyLength": 0})
        return wire.read(wire.Task, await self._call("GetTask", params), "its task")

    async def cancel(self, task_id: str) -> None:
        await self._call("CancelTask", {"id": task_id})

    async def _call(self, method: str, params: JsonObject) -> Json:
        try:
            async with asyncio.timeout(LOOKUP_SECONDS):
                async with aclosing(self._results(method, params)) as results:
                    return await anext(results, None)
        except TimeoutError:
            raise errors.ConnectionLost(f"did not answer {method} in time") from None

    async def _results(
        self,
        method: str,
        params: JsonObject,
        before_send: Callable[[], Awaitable[None]] | None = None,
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
            if before_send:
                await before_send()
            yield content

        async with (
            open_response(self._http, endpoint.url, headers, body()) as response,
            aclosing(read_json_stream(response)) as answers,
        ):
            async for answer in answers:
                if not isinstance(answer, dict):
                    raise errors.malformed("its answer is not JSON-RPC")
                if isinstance(error := answer.get("error"), dict):
                    raise errors.rpc_error(error.get("code"), error.get("message"))
                yield answer.get("result")


def _legacy_part(part: JsonObject) -> JsonObject:
    if "raw" in part or "url" in part:
        return {"kind": "file", "file": {_LEGACY_FILE_FIELDS[key]: part[key] for key in part}}
    return {"kind": "text" if "text" in part else "data", **part}


@asynccontextmanager
async def open_response(
    http: httpx.AsyncClient,
    url: httpx.URL,
    headers: Mapping[str, str],
    body: AsyncIterator[bytes] | None = None,
) -> AsyncIterator[httpx.Response]:
    try:
        sent = httpx.Headers(headers)
        sent["accept-encoding"] = "identity"
        request = http.build_request("POST" if body else "GET", url, headers=sent, content=body)
        async with aclosing(await http.send(request, stream=True)) as response:
            yield response
    except (httpx.LocalProtocolError, UnicodeEncodeError):
        message = "One of the agent's headers is not valid in HTTP. Correct it."
        raise AgentFault("agent_error", message) from None
    except httpx.HTTPError as error:
        if refusal := find_address_refusal(error):
            raise address_blocked(refusal) from None
        cause = str(error).rstrip(".") or type(error).__name__
        raise errors.ConnectionLost(f"could not be reached, or hung up: {cause}") from None


async def read_json(response: httpx.Response, max_bytes: int = LIMITS.event_bytes) -> Json:
    if not response.is_success:
        raise errors.from_response(response)
    quota, chunks = Quota(max_bytes, "bytes in one response"), []
    async for chunk in response.aiter_raw():
        quota.spend(len(chunk))
        chunks.append(chunk)
    return _parse_json(b"".join(chunks))


async def read_json_stream(response: httpx.Response) -> AsyncGenerator[Json]:
    """Yields each event of a streamed response, or the body of a plain one, as JSON."""
    if not response.is_success or EVENT_STREAM not in response.headers.get("content-type", ""):
        yield await read_json(response)
        return
    async with aclosing(read_sse(response.aiter_raw(), LIMITS)) as frames:
        async for frame in frames:
            yield _parse_json(frame.data)


def _parse_json(text: str | bytes) -> Json:
    try:
        return parse(text)
    except ValueError as error:
        raise errors.malformed(f"its answer is not usable JSON ({error})") from None
