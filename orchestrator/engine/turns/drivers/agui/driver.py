"""Drives an AG-UI agent. Each segment is one AG-UI run: a POST that returns an event stream."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, suppress

import httpx

from orchestrator.domain.json import JsonObject, float_or_text
from orchestrator.domain.segments import AgentFault, EmitEvent, Segment, SegmentRequest
from orchestrator.engine.turns.drivers.agui import errors
from orchestrator.engine.turns.drivers.agui.request import build_run_input, encode, encode_legacy
from orchestrator.engine.turns.drivers.agui.segment_builder import SegmentBuilder
from orchestrator.engine.turns.drivers.errors import address_blocked, redact_secrets
from orchestrator.engine.turns.drivers.limits import SegmentLimits
from orchestrator.engine.turns.drivers.metadata import parse_usage
from orchestrator.engine.turns.drivers.sse import EVENT_STREAM, read_sse
from orchestrator.infra.clients.address_guard import find_address_refusal
from orchestrator.infra.clients.responses import iter_body

_INPUT_REFUSED = (400, 422)
# Draining the stream keeps the connection reusable, and lets the agent finish its clean-up.
_DRAIN_SECONDS = 0.2


class AgUiDriver:
    def __init__(self, http: httpx.AsyncClient, limits: SegmentLimits | None = None) -> None:
        self._http = http
        self._limits = limits or SegmentLimits()

    async def next_segment(self, request: SegmentRequest, show: EmitEvent) -> Segment:
        if not request.url:
            raise errors.unreachable("has no running container")
        last: JsonObject = {}
        try:
            body = build_run_input(request)
            builder = SegmentBuilder(request, body["state"], show, self._limits)
            async with aclosing(await self._start(request, body)) as response:
                if not response.is_success:
                    raise errors.from_response(response)
                last = await self._read(response, builder)
            return await builder.finish(last)
        except AgentFault as fault:
            message = redact_secrets(fault.message, request)
            raise fault.with_message(message, parse_usage(last.get("usage"))) from None

    async def _start(self, request: SegmentRequest, body: JsonObject) -> httpx.Response:
        """Posts the input as AG-UI 1.0, and again as 0.1 if the agent rejects it.

        Agents do not advertise their version. The fallback is not cached, because the rejection may
        concern only this request.
        """
        response = await self._post(request, encode(body, request.messages))
        if response.status_code not in _INPUT_REFUSED:
            return response
        await response.aclose()
        return await self._post(request, encode_legacy(body, request.messages))

    async def _post(self, request: SegmentRequest, content: bytes) -> httpx.Response:
        timeout = httpx.Timeout(self._limits.silence_seconds, connect=self._http.timeout.connect)
        try:
            headers = httpx.Headers(request.headers)
            headers["accept"] = EVENT_STREAM
            headers["accept-encoding"] = "identity"
            headers["content-type"] = "application/json"
            post = self._http.build_request(
                "POST", request.url, headers=headers, content=content, timeout=timeout
            )
            return await self._http.send(post, stream=True, follow_redirects=False)
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, ValueError):
            raise AgentFault(
                "agent_unreachable",
                "The agent's agUiUrl or one of its headers is not valid in HTTP. Correct it.",
            ) from None
        except httpx.ReadTimeout:
            raise self._silence() from None
        except httpx.HTTPError as error:
            if refusal := find_address_refusal(error):
                raise address_blocked(refusal) from None
            cause = str(error) or type(error).__name__
            raise errors.unreachable(f"could not be reached: {cause.rstrip('.')}") from None

    async def _read(self, response: httpx.Response, builder: SegmentBuilder) -> JsonObject:
        try:
            return await _read_events(response, self._limits, builder.handle)
        except httpx.ReadTimeout:
            raise self._silence() from None
        except httpx.HTTPError:
            raise errors.stream_ended_early() from None

    def _silence(self) -> AgentFault:
        return errors.unreachable(f"sent nothing for {self._limits.silence_seconds:g} s")


async def _read_events(
    response: httpx.Response, limits: SegmentLimits, handle: Callable[[JsonObject], None]
) -> JsonObject:
    """Passes each event to `handle`, and returns the RUN_FINISHED or RUN_ERROR event."""
    _check_format(response)
    chunks = iter_body(response)
    async with aclosing(read_sse(chunks, limits)) as frames:
        async for frame in frames:
            event = _parse_event(frame.data, frame.event, at_end=response.is_closed)
            if event["type"] in ("RUN_FINISHED", "RUN_ERROR"):
                await _drain(chunks)
                return event
            handle(event)
    raise errors.stream_ended_early()


def _check_format(response: httpx.Response) -> None:
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type != EVENT_STREAM:
        raise AgentFault(
            "agent_protocol_error",
            f"The agent answered with {media_type or 'no content type'}, not {EVENT_STREAM}. "
            "Set agUiUrl to its AG-UI endpoint.",
        )
    if response.headers.get("content-encoding", "identity").lower() not in ("identity", "gzip"):
        raise errors.malformed("its stream is compressed, though the request asked for none")


def _parse_event(data: str, frame_name: str, *, at_end: bool) -> JsonObject:
    try:
        event = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise (
            errors.stream_ended_early()
            if at_end
            else errors.malformed(f"an event is not JSON ({error})")
        ) from None
    if isinstance(event, dict) and frame_name != "message":
        event.setdefault("type", frame_name)
    if not isinstance(event, dict) or not isinstance(event.get("type"), str):
        raise errors.malformed("an event is not an object with a type")
    # Some agents send a call's arguments as an object, whose numbers must keep every digit.
    if event["type"] == "MESSAGES_SNAPSHOT":
        event.update(json.loads(data, parse_float=float_or_text))
    return event


async def _drain(chunks: AsyncIterator[bytes]) -> None:
    with suppress(TimeoutError, httpx.HTTPError, AgentFault):
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in chunks:
                pass
