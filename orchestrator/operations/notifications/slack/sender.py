"""Posts a surface to a member or a channel, and keeps that message in line with the surface."""

from contextlib import suppress
from datetime import timedelta

from sqlalchemy import select, update

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Unauthenticated
from orchestrator.domain.json import JsonObject
from orchestrator.engine.surfaces import views
from orchestrator.engine.surfaces.tables import Surface
from orchestrator.identity.tables import User
from orchestrator.infra.db.database import Database
from orchestrator.infra.db.tables import new_id
from orchestrator.operations.notifications.channels import Batch, Message, Outcome
from orchestrator.operations.notifications.slack import blocks, links
from orchestrator.operations.notifications.slack.tables import SlackApp, SlackAppSpec, SlackMessage
from orchestrator.operations.notifications.slack.web_api import OUT_OF_REACH, SlackError, WebApi
from orchestrator.operations.notifications.tables import Reason

_LONGEST_POST = timedelta(seconds=30)
_NOT_LINKED = Outcome(error="not_linked", is_final=True)
_REFUSED_CONTENT = {"invalid_blocks", "msg_too_long", "msg_blocks_too_long"}
"""Another attempt would send the same, and hold up the recipient's later messages."""
_NO_UNFURLING = {"unfurl_links": False, "unfurl_media": False}


class SlackSender:
    def __init__(self, database: Database, api: WebApi):
        self._database = database
        self._api = api

    async def send(self, row: SlackApp, app: SlackAppSpec, batch: Batch) -> Outcome:
        """`app` is the row's spec with its secrets."""
        try:
            if not batch.messages:
                return await self._test(app, batch)
            return await self._tell(row, app, batch, batch.messages[0])
        except SlackError as error:
            # What an administrator can mend, such as a token or a missing invitation, is retried.
            is_final = error.code in OUT_OF_REACH | _REFUSED_CONTENT
            return Outcome(error.status_code, error.code, error.retry_after, is_final)

    async def _test(self, app: SlackAppSpec, batch: Batch) -> Outcome:
        if (await self._api.call(app, "auth.test")).get("team_id") != app.workspace_id:
            return Outcome(error="wrong_workspace", is_final=True)
        if not (addressee := await self._addressee(app, batch)):
            return _NOT_LINKED
        content = blocks.plain("This is a test from Agentic Orchestrator.")
        await self._api.call(app, "chat.postMessage", channel=addressee, **content)
        return Outcome()

    async def _addressee(self, app: SlackAppSpec, batch: Batch) -> str | None:
        return await links.find_member(self._api, app, batch.user) if batch.user else batch.place

    async def _tell(self, row: SlackApp, app: SlackAppSpec, batch: Batch, news: Message) -> Outcome:
        whose = {"user_id": batch.user.id} if batch.user else {"addressee": batch.place}
        about = select(SlackMessage).filter_by(surface_id=news.surface.id, app_id=row.id)
        async with self._database.reading() as tx:
            message = await tx.scalar(about.filter_by(**whose))
        if message is None or message.ts is None:
            if news.reason is Reason.CHANGED:
                return Outcome()
            message = message or await self._add(row, app, batch, news.surface)
            return await self._post(app, batch, news, message) if message else _NOT_LINKED
        if news.reason in (Reason.OPENED, Reason.CHANGED):
            content = await self._render(app, batch.user, news, message)
            where = {"channel": message.conversation_id, "ts": message.ts}
            await self._api.call(app, "chat.update", **where, **content)
        else:
            # An update notifies nobody. The reply holds nothing that would need blanking.
            thread = {"channel": message.conversation_id, "thread_ts": message.ts}
            content = blocks.reminder(news.link) | _NO_UNFURLING
            await self._api.call(app, "chat.postMessage", **thread, **content)
        return Outcome()

    async def _add(
        self, row: SlackApp, app: SlackAppSpec, batch: Batch, surface: Surface
    ) -> SlackMessage | None:
        """The row comes before the post, so that the buttons work even after a crash."""
        if not (addressee := await self._addressee(app, batch)):
            return None
        place = {"surface_id": surface.id, "app_id": row.id, "addressee": addressee}
        message = SlackMessage(
            id=new_id(),
            tenant_id=row.tenant_id,
            user_id=batch.user.id if batch.user else None,
            link_digest=links.link_digest(app, batch.user) if batch.user else None,
            blank_after=now() + _LONGEST_POST,
            **place,
        )
        async with self._database.transaction() as tx:
            if await tx.scalar(select(SlackMessage.id).filter_by(**place)):
                return None  # Two users have one address, and one member must not vote for both.
            tx.add(message)
        return message

    async def _post(
        self, app: SlackAppSpec, batch: Batch, news: Message, message: SlackMessage
    ) -> Outcome:
        content = await self._render(app, batch.user, news, message) | _NO_UNFURLING
        posted = await self._api.call(app, "chat.postMessage", channel=message.addressee, **content)
        where = {"conversation_id": str(posted.get("channel")), "ts": str(posted.get("ts"))}
        async with self._database.transaction() as tx:
            this = update(SlackMessage).filter_by(id=message.id)
            await tx.execute(this.values(**where, blank_after=now()))
        return Outcome()

    async def _render(
        self, app: SlackAppSpec, user: User | None, news: Message, message: SlackMessage
    ) -> JsonObject:
        async with self._database.reading() as tx:
            reader = None
            if user and news.may_answer and message.link_digest == links.link_digest(app, user):
                with suppress(Unauthenticated):
                    reader = await links.authenticate(tx, user)
            (view,) = await views.views(tx, [news.surface], reader)
        with_details = reader is not None if user else links.shows_arguments(app, message)
        return blocks.request(news.surface, view, news.link, message.id, with_details=with_details)
