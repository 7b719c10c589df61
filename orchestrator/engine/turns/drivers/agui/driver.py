"""Drives an AG-UI agent. Each segment is one AG-UI run: a POST that returns an event stream."""

from contextlib import aclosing

import httpx

from orchestrator.domain.json import JsonObject, compact
from orchestrator.domain.segments import AgentFault, Segment, SegmentRequest, Show
from orchestrator.engine.turns.drivers.agui import faults, wire
from orchestrator.engine.turns.drivers.agui.assembly import Assembly
from orchestrator.engine.turns.drivers.agui.limits import Limits
from orchestrator.engine.turns.drivers.agui.request import flattened, run_input
from orchestrator.engine.turns.drivers.agui.stream import EVENT_STREAM, read_run
from orchestrator.infra.clients.guard import refusal_behind

_INPUT_REFUSED = (400, 422)


class AgUiDriver:
    def __init__(self, http: httpx.AsyncClient, limits: Limits | None = None) -> None:
        self._http = http
        self._limits = limits or Limits()

    async def next_segment(self, request: SegmentRequest, show: Show) -> Segment:
        if not request.url:
            raise faults.unreachable("has no running container")
        last: JsonObject = {}
        try:
            body = run_input(request)
            assembly = Assembly(request, body["state"], show, self._limits)
            async with aclosing(await self._start(request, body)) as response:
                if not response.is_success:
                    raise faults.refused(response)
                last = await self._read(response, assembly)
            return await assembly.finish(last)
        except AgentFault as fault:
            message = faults.without_secrets(fault.message, request)
            raise fault.reworded(message, wire.usage(last)) from None

    async def _start(self, request: SegmentRequest, body: JsonObject) -> httpx.Response:
        """Posts the input as AG-UI 1.0, and again as 0.1 if the agent rejects it.

        Agents do not advertise their version. The fallback is not cached, because the rejection may
        concern only this request.
        """
        response = await self._post(request, body)
        if response.status_code not in _INPUT_REFUSED:
            return response
        await response.aclose()
        return await self._post(request, flattened(body))

    async def _post(self, request: SegmentRequest, body: JsonObject) -> httpx.Response:
        content = compact(body).encode()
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
            if refusal := refusal_behind(error):
                raise faults.out_of_bounds(refusal) from None
            cause = str(error) or type(error).__name__
            raise faults.unreachable(f"could not be reached: {cause.rstrip('.')}") from None

    async def _read(self, response: httpx.Response, assembly: Assembly) -> JsonObject:
        try:
            return await read_run(response, self._limits, assembly.take)
        except httpx.ReadTimeout:
            raise self._silence() from None
        except httpx.HTTPError:
            raise faults.cut_short() from None

    def _silence(self) -> AgentFault:
        return faults.unreachable(f"sent nothing for {self._limits.silence_seconds:g} s")
