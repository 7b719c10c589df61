"""Routes that read and import sessions and their transcripts."""

from typing import Annotated

from fastapi import Query
from fastapi.responses import JSONResponse

from orchestrator.api import routing
from orchestrator.api.pagination import Listing, filters_in
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.domain.messages import Message
from orchestrator.domain.model import Id, Model
from orchestrator.engine.commands import session_import
from orchestrator.engine.commands.session_import import ImportedSession, KeptReply, SessionImport
from orchestrator.engine.runs import queries, transcript
from orchestrator.engine.runs.schemas import SessionView, session_view
from orchestrator.engine.runs.tables import Session
from orchestrator.infra.db.paging import Paging, page

router = routing.router("sessions")


class SessionQuery(Paging):
    agent_id: str | None = None
    owner_id: str | None = None


class SessionsImported(Model):
    sessions: list[ImportedSession]


@router.post("/sessions/import")
async def import_sessions(
    services: ServicesDep, actor: Actor, body: SessionImport
) -> SessionsImported:
    """All of them or none."""
    async with services.database.transaction() as tx:
        imported = await session_import.import_sessions(tx, actor, body)
        if body.dry_run:
            await tx.rollback()
    return SessionsImported(sessions=imported)


@router.post("/sessions/{id}/keep", status_code=204)
async def keep_reply(services: ServicesDep, actor: Actor, id: Id, body: KeptReply) -> None:
    """Adds a run's reply to the session, as a phase that persists does when it ends."""
    async with services.database.transaction() as tx:
        await session_import.keep_reply(tx, actor, id, body)


@router.get("/sessions")
async def list_sessions(
    services: ServicesDep, actor: Actor, params: Annotated[SessionQuery, Query()]
) -> Listing[SessionView]:
    """Newest first."""
    query = queries.visible_sessions(actor).filter_by(is_private=False, **filters_in(params))
    async with services.database.reading() as tx:
        found = await page(tx, query, Session.seq, params, newest_first=True)
    return Listing(items=list(map(session_view, found.items)), next_cursor=found.next_cursor)


@router.get("/sessions/{id}")
async def get_session(services: ServicesDep, actor: Actor, id: str) -> SessionView:
    async with services.database.reading() as tx:
        return session_view(await queries.get_session(tx, actor, id))


@router.get("/sessions/{id}/messages", response_model=Listing[Message])
async def list_messages(
    services: ServicesDep, actor: Actor, id: str, paging: Annotated[Paging, Query()]
) -> JSONResponse:
    """The transcript, as AG-UI messages."""
    async with services.database.reading() as tx:
        found = await transcript.page(tx, await queries.get_session(tx, actor, id), paging)
    items = [message.dump() for message in found.items]
    return JSONResponse({"items": items, "nextCursor": found.next_cursor})
