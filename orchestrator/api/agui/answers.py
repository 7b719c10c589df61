"""Submits an AG-UI request's answers to the resolver, which applies the usual approval policy."""

from collections.abc import Collection, Sequence

from orchestrator.api.agui import interrupts, threads
from orchestrator.api.agui.schemas import ClientMessage, Resume, RunAgentInput
from orchestrator.api.agui.tables import Thread
from orchestrator.api.services import Services
from orchestrator.domain.errors import Conflict, Forbidden, Invalid, NotFound, Problem
from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import parse_model
from orchestrator.domain.principals import Principal
from orchestrator.engine.surfaces import a2ui
from orchestrator.engine.surfaces.submissions import Submission, a2ui_ids, own_ids
from orchestrator.engine.surfaces.tables import Kind, Surface, SurfaceStatus
from orchestrator.infra.db.database import Tx

_ABANDONED = {"error": "The client went on to a new message, and sent no result."}


def tool_results(
    messages: Sequence[ClientMessage],
    pending: Sequence[threads.PendingSurface],
    known: Collection[str],
) -> dict[str, JsonObject]:
    """Returns the request's client tool results, by surface id.

    Agents reuse call ids, so a message that is already in the transcript is ignored.
    """
    fresh = {m.tool_call_id: m for m in messages if m.role == "tool" and m.id not in known}
    return {
        each.surface.id: {"result": _text(sent), "error": sent.error or None, "messageId": sent.id}
        for each in pending
        if each.surface.kind is Kind.CLIENT_TOOL and (sent := fresh.get(each.tool_call_id))
    }


def abandoned_results(pending: Sequence[threads.PendingSurface]) -> dict[str, JsonObject]:
    """Returns an error result for each pending client tool call, by surface id."""
    return {p.surface.id: _ABANDONED for p in pending if p.surface.kind is Kind.CLIENT_TOOL}


class AnswerSubmitter:
    def __init__(self, services: Services, actor: Principal, thread: Thread):
        self._services = services
        self._actor = actor
        self._thread = thread
        self.notices: list[JsonObject] = []
        """Events that tell the client which of its answers came too late to count."""

    async def submit_all(self, body: RunAgentInput, results: dict[str, JsonObject]) -> None:
        """Submits the answers, then raises the first refusal. One refusal blocks no other."""
        named = await self._find_interrupts(body.resume or [])
        refusals = []
        for surface_id, context in results.items():
            await self._submit(surface_id, _action(context))
        for entry, surface in named:
            try:
                await self._resume(entry, surface)
            except Problem as problem:
                refusals.append(problem)
        if action := body.a2ui_action:
            await self._submit_action(action)
        if refusals:
            raise refusals[0]

    async def _find_interrupts(self, resume: Sequence[Resume]) -> list[tuple[Resume, Surface]]:
        if not resume:
            return []
        query = threads.surfaces_of(self._thread).where(
            Surface.id.in_([entry.interrupt_id for entry in resume]),
            Surface.kind != Kind.CLIENT_TOOL,
        )
        async with self._services.database.reading() as tx:
            found = {surface.id: surface for surface in await tx.scalars(query)}
        for entry in resume:
            if entry.interrupt_id not in found:
                message = f"This thread has no interrupt {entry.interrupt_id!r}."
                raise NotFound(message, code="unknown_interrupt")
        return [(entry, found[entry.interrupt_id]) for entry in resume]

    async def _resume(self, entry: Resume, surface: Surface) -> None:
        if entry.status == "cancelled":
            if surface.is_pending:
                await self._cancel(surface)
        elif surface.status is SurfaceStatus.EXPIRED:
            raise _expired(surface.id)
        elif entry.payload is not None:  # Without a payload, the client only asks for the status.
            action = _action(interrupts.context_of(surface, entry.payload))
            if await self._submit(surface.id, action) is SurfaceStatus.EXPIRED:
                raise _expired(surface.id)

    async def _cancel(self, surface: Surface) -> None:
        """Rejects the surface. If that is not possible or not allowed, cancels the run."""
        if refusal := interrupts.REFUSALS.get(surface.kind):
            try:
                await self._submit(surface.id, _action(refusal))
            except Forbidden:
                pass
            else:
                return
        try:
            await self._services.run_control.apply(self._actor, surface.root_run_id, "cancel")
        except Conflict as ended:
            self._notice(surface.id, ended.detail)

    async def _submit_action(self, action: JsonObject) -> None:
        async with self._services.database.reading() as tx:
            # Read in this order, so that a concurrent duplicate request cannot count twice.
            pending = await threads.pending(tx, self._thread)
            if await self._is_repeat(tx, action):
                return
        named = action.get("surfaceId")
        ids = [
            p.surface.id for p in pending if named in (*own_ids(p.surface), *a2ui_ids(p.surface))
        ]
        if len(ids) > 1:
            raise Invalid(
                f"Several questions have that `surfaceId`. Give it as {' or '.join(ids)}."
            )
        if ids:
            await self._submit(ids[0], action)

    async def _is_repeat(self, tx: Tx, action: JsonObject) -> bool:
        """Detects a repeated action by its timestamp, since an agent may reuse a surface id."""
        if not action.get("timestamp"):
            return False
        answered = threads.surfaces_of(self._thread).filter_by(kind=Kind.AGENT)
        responses = await tx.scalars(answered.with_only_columns(Surface.response))
        return any(response and response["action"] == action for response in responses)

    async def _submit(self, surface_id: str, action: JsonObject) -> SurfaceStatus:
        """Submits an answer. A late one is dropped with a notice, so that the thread goes on."""
        sent = parse_model(Submission, {"action": action})
        try:
            return (await self._services.resolver.resolve(self._actor, surface_id, sent)).status
        except (Conflict, Forbidden) as problem:
            async with self._services.database.reading() as tx:
                surface = await tx.get_one(Surface, surface_id)
            if problem.code == "surface_expired":
                return SurfaceStatus.EXPIRED
            if surface.is_pending:
                raise
            self._notice(surface_id, f"Too late: it was {surface.choice or surface.status}.")
            return surface.status

    def _notice(self, surface_id: str, message: str) -> None:
        value = {"interruptId": surface_id, "message": message}
        self.notices.append({"type": "CUSTOM", "name": "answer_not_counted", "value": value})


def _action(context: JsonObject) -> JsonObject:
    return {"name": a2ui.SUBMIT, "context": context}


def _expired(surface_id: str) -> Conflict:
    message = f"The interrupt {surface_id} has expired. Resume it as `cancelled` to go on."
    return Conflict(message, code="interrupt_expired")


def _text(message: ClientMessage) -> object:
    match message.content:
        case list(parts) if all(isinstance(p, dict) and p.get("type") == "text" for p in parts):
            return "\n".join(str(part.get("text", "")) for part in parts)
    return message.content
