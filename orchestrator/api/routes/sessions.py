from typing import Annotated

from fastapi import Query
from fastapi.responses import JSONResponse

from orchestrator.api import entry
from orchestrator.api.entry import Actor
from orchestrator.api.lists import Listing
from orchestrator.api.services import Use
from orchestrator.db.paging import Paging, page
from orchestrator.domain.messages import Message
from orchestrator.runs import records, transcript
from orchestrator.runs.tables import Session
from orchestrator.runs.views import SessionView, session_view

router = entry.router("sessions")


class SessionQuery(Paging):
    agent_id: str | None = None
    owner_id: str | None = None


@router.get("/sessions")
async def list_sessions(
    use: Use, actor: Actor, wanted: Annotated[SessionQuery, Query()]
) -> Listing[SessionView]:
    """Newest first."""
    equal = wanted.model_dump(exclude_none=True, exclude=set(Paging.model_fields))
    query = records.visible_sessions(actor).filter_by(is_private=False, **equal)
    async with use.database.reading() as tx:
        found = await page(tx, query, Session.seq, wanted, newest_first=True)
    return Listing(items=list(map(session_view, found.items)), next_cursor=found.next_cursor)


@router.get("/sessions/{id}")
async def get_session(use: Use, actor: Actor, id: str) -> SessionView:
    async with use.database.reading() as tx:
        return session_view(await records.get_session(tx, actor, id))


@router.get("/sessions/{id}/messages", response_model=Listing[Message])
async def list_messages(
    use: Use, actor: Actor, id: str, paging: Annotated[Paging, Query()]
) -> JSONResponse:
    """The transcript, as AG-UI messages."""
    async with use.database.reading() as tx:
        found = await transcript.page(tx, await records.get_session(tx, actor, id), paging)
    items = [message.dump() for message in found.items]
    return JSONResponse({"items": items, "nextCursor": found.next_cursor})
