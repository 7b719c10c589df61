"""Blanks the messages whose surface has been erased."""

from datetime import timedelta

from sqlalchemy import bindparam, delete, select, update

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict
from orchestrator.infra.db.database import Database
from orchestrator.infra.db.prepared import Query
from orchestrator.operations.notifications.slack import blocks
from orchestrator.operations.notifications.slack.resources import SlackApps
from orchestrator.operations.notifications.slack.tables import SlackApp, SlackMessage
from orchestrator.operations.notifications.slack.web_api import OUT_OF_REACH, SlackError, WebApi

_RETRY_AFTER = timedelta(minutes=10)
_NEXT = (
    select(SlackMessage.id)
    .where(SlackMessage.surface_id.is_(None), SlackMessage.blank_after <= bindparam("now"))
    .order_by(SlackMessage.blank_after)
    .limit(1)
    .with_for_update(skip_locked=True)
)
_CLAIM = Query(
    update(SlackMessage)
    .where(SlackMessage.id == _NEXT.scalar_subquery())
    .values(blank_after=bindparam("until"))
    .returning(SlackMessage.id)
)


async def blank_erased(database: Database, apps: SlackApps, api: WebApi) -> None:
    while claimed := await database.fetch(_CLAIM, now=now(), until=now() + _RETRY_AFTER):
        this = SlackMessage.id == claimed[0][0]
        async with database.reading() as tx:
            found = (
                await tx.execute(select(SlackMessage, SlackApp).join(SlackApp).where(this))
            ).first()
        if found and await _blank(apps, api, *found):
            async with database.transaction() as tx:
                await tx.execute(delete(SlackMessage).where(this))


async def _blank(apps: SlackApps, api: WebApi, message: SlackMessage, app: SlackApp) -> bool:
    """Returns whether nothing is left to do."""
    if message.ts is None:
        return True
    where = {"channel": message.conversation_id, "ts": message.ts}
    try:
        erased = blocks.plain("This request was erased.")
        await api.call(apps.unsealed(app), "chat.update", **where, **erased)
    except (SlackError, Conflict) as error:
        return error.code in OUT_OF_REACH or error.code == "channel_not_found"
    return True
