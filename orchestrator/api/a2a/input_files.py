"""Stores the files in a caller's message as artifacts of its run, so transcripts stay small."""

from base64 import b64decode
from collections.abc import Awaitable, Callable

from orchestrator.api.services import Services
from orchestrator.domain.artifacts import Purpose
from orchestrator.domain.errors import Problem
from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import parse_model
from orchestrator.domain.principals import Origin, Principal
from orchestrator.engine.commands.start import RunRequest, runnable_agent
from orchestrator.governance.guardrails import texts
from orchestrator.governance.guardrails.tables import Guardrail
from orchestrator.infra.db.tables import new_id
from orchestrator.infra.resources.resource import in_tenant


class _StoredRequest(RunRequest):
    as_sent: JsonObject = {}

    def dump(self) -> JsonObject:
        """A repeat gets other artifact ids, so it is compared with the message as it was sent."""
        return self.as_sent


async def start_with_files(
    services: Services,
    actor: Principal,
    request: RunRequest,
    start: Callable[[RunRequest], Awaitable[str]],
) -> str:
    parts = request.input_content
    if isinstance(parts, str) or not any(map(_is_inline, parts)):
        return await start(request)
    async with services.database.reading() as tx:
        agent = await runnable_agent(tx, actor, request.agent_id)
        has_guardrails = bool(await tx.scalar(in_tenant(Guardrail, actor.tenant_id).limit(1)))
    id, saved = new_id(), []
    origin = Origin(actor.tenant_id, id, id, actor.id, actor.id, [agent.id])
    try:
        for n, part in enumerate(parts):
            source = part.get("source", {})
            # A guardrail redacts a text file in the message. An artifact would keep the original.
            if _is_inline(part) and not (
                has_guardrails and texts.content_texts({"source": source})
            ):
                data, name = b64decode(source["value"]), part.get("metadata", {}).get("filename")
                file = await services.artifacts.save(
                    origin, data, source["mimeType"], name, Purpose.INPUT, is_ahead_of_run=True
                )
                saved.append(file.id)
                parts[n] = file.part
        stored = parse_model(_StoredRequest, request.dump() | {"id": id, "input": parts})
        started = await start(stored.model_copy(update={"as_sent": request.dump()}))
    except Problem:  # After any other error, the run may have been stored.
        await services.artifacts.discard(origin, saved)
        raise
    if started != id:
        await services.artifacts.discard(origin, saved)
    return started


def _is_inline(part: JsonObject) -> bool:
    return bool(part.get("source", {}).get("type") == "data")
