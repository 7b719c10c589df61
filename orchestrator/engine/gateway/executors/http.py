"""Executes a call as an HTTP request, and maps the response's status to an outcome."""

import base64
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus

import httpx

from orchestrator.domain.calls import ElicitationHandler, NotSent, ResultLost, ToolResult
from orchestrator.domain.json import JsonObject, parse
from orchestrator.engine.gateway.admit import Admitted
from orchestrator.engine.gateway.executors.base import refused
from orchestrator.infra.clients.mcp.transport import Delivery
from orchestrator.registry.credentials.secrets import Secrets
from orchestrator.registry.tools.http.rendering import RenderError, Request, render
from orchestrator.registry.tools.http.sending import HttpResponse, send
from orchestrator.registry.tools.http.tokens import TokenRefused, Tokens

MAX_ERROR_CHARACTERS = 4000
# Like any 5xx, servers and proxies may send these after the work has begun.
_INCONCLUSIVE = (HTTPStatus.REQUEST_TIMEOUT, 499)
_MAY_FOLLOW_A_WRITE = (HTTPStatus.MOVED_PERMANENTLY, HTTPStatus.FOUND, HTTPStatus.SEE_OTHER)


class HttpExecutor:
    def __init__(self, client: httpx.AsyncClient, tokens: Tokens):
        self._client = client
        self._tokens = tokens

    async def execute(
        self,
        admitted: Admitted,
        secrets: Secrets,
        trace: Mapping[str, str],
        ask: ElicitationHandler,
    ) -> ToolResult:
        call, tool = admitted.call, admitted.tool.spec
        assert tool.http
        auth = tool.http.auth
        try:
            request = render(tool.http, call.arguments | await secrets.values(tool.http.paths))
        except RenderError as unfit:
            raise NotSent(f"A credential does not fit the request. {unfit}") from None
        if callback := tool.http.callback:
            run, key = admitted.run, await secrets.get(callback.secret)
            runtime = {"sessionId": run.session_id, "runId": run.id, "agentId": run.agent_id}
            caller = runtime | {"userId": run.user_id}
            request = callback.signed(request, key, call.id, call.arguments, caller)
        ours = {"idempotency-key": call.id, **trace}
        request = request.with_headers({**ours, **request.headers})

        async def attempt(request: Request) -> ToolResult:
            delivery = Delivery(admitted.send_by)
            answer = await send(self._client, request, delivery, tool.timeout_seconds)
            if 200 <= answer.status < 300:
                return _result(answer)
            # Redact before truncating, because half a secret would not be recognised.
            said = secrets.scrubber.text(answer.plain_text)[:MAX_ERROR_CHARACTERS]
            if 300 <= answer.status < 400:
                said = "Redirects are not followed, so check the tool's URL."
            told = f"{answer.status_line}. {said}".strip()
            retried = (HTTPStatus.TOO_MANY_REQUESTS, *(auth.refresh_on if auth else ()))
            # The cause is shown to people and audited, so it leaves out the body.
            cause = f"the server answered with {answer.status_line}"
            if answer.status in retried:
                raise NotSent(cause, status=answer.status, retry_after=answer.retry_after)
            if answer.status >= 500 or answer.status in _INCONCLUSIVE:
                raise ResultLost(cause, retry_after=answer.retry_after)
            if answer.status in _MAY_FOLLOW_A_WRITE and not call.read_only:
                raise ResultLost(f"{cause}, and redirects are not followed")
            return refused(call, cause, told)

        if auth is None:
            return await attempt(request)
        try:
            return await self._tokens.using(
                auth, admitted.run, secrets, lambda token: attempt(token.applied_to(request))
            )
        except TokenRefused as refusal:
            return refused(call, str(refusal), str(refusal))


def _result(answer: HttpResponse) -> ToolResult:
    if not answer.body:
        return ToolResult(content=[{"type": "text", "text": answer.status_line}])
    if not _is_text(answer):
        return ToolResult(content=[_binary(answer)])
    text, document = answer.plain_text, None
    with suppress(ValueError):
        document = parse(text)
    structured = document if isinstance(document, dict) else None
    return ToolResult(content=[{"type": "text", "text": text}], structured=structured)


def _is_text(answer: HttpResponse) -> bool:
    """Treats any body that decodes as text as text, so that guardrails screen it."""
    kind = answer.media_type
    with suppress(UnicodeDecodeError):
        if "\0" not in answer.body.decode():
            return True
    return (
        not kind
        or kind.startswith("text/")
        or kind.endswith(("json", "/xml", "+xml", "yaml", "javascript", "urlencoded"))
    )


def _binary(answer: HttpResponse) -> JsonObject:
    data, media_type = base64.b64encode(answer.body).decode(), answer.media_type
    if (kind := media_type.partition("/")[0]) in ("image", "audio"):
        return {"type": kind, "data": data, "mimeType": media_type}
    resource = {"uri": "urn:orchestrator:response", "blob": data, "mimeType": media_type}
    return {"type": "resource", "resource": resource}
