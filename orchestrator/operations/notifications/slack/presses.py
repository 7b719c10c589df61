"""Turns the press of a button into a vote. The caller has checked that Slack sent it."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, Field, StringConstraints, ValidationError
from sqlalchemy import func
from sqlalchemy.dialects.postgresql import insert

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict, Forbidden, NotFound, Problem
from orchestrator.domain.json import Json
from orchestrator.domain.principals import Principal
from orchestrator.engine.commands.resolve import SurfaceResolver
from orchestrator.engine.surfaces.relayed import RelayedSubmission
from orchestrator.engine.surfaces.submissions import Action
from orchestrator.engine.surfaces.tables import Choice, Surface
from orchestrator.infra.db.database import Database, Tx
from orchestrator.operations.notifications.slack import blocks, links
from orchestrator.operations.notifications.slack.resources import SlackApps
from orchestrator.operations.notifications.slack.tables import SlackApp, SlackMessage, SlackPress
from orchestrator.operations.notifications.slack.web_api import SlackError, WebApi

MAX_AGE = timedelta(minutes=5)
"""As for the signature of a request."""

_SlackId = Annotated[str, StringConstraints(pattern=r"^[A-Z0-9]{1,40}$")]


class _Identified(BaseModel):
    id: _SlackId


class _Button(BaseModel):
    action_id: Literal["approve", "reject"]
    value: str = Field(pattern=r"^[\x21-\x7e]{1,200}$")
    action_ts: AwareDatetime


class _Press(BaseModel):
    """The parts of a `block_actions` payload that matter."""

    type: Literal["block_actions"]
    team: _Identified
    user: _Identified
    channel: _Identified
    actions: tuple[_Button]


@dataclass(frozen=True)
class Refusal:
    app: SlackApp
    conversation_id: str
    member_id: str
    cause: str


class Presses:
    def __init__(self, database: Database, apps: SlackApps, api: WebApi, resolver: SurfaceResolver):
        self._database = database
        self._apps = apps
        self._api = api
        self._resolver = resolver

    def is_signed(self, app: SlackApp, body: bytes, timestamp: str, signature: str) -> bool:
        from slack_sdk.signature import SignatureVerifier  # it imports the whole SDK

        secret = self._apps.unsealed(app).signing_secret
        return secret is not None and SignatureVerifier(secret).is_valid(body, timestamp, signature)

    async def handle(self, app: SlackApp, payload: Json) -> Refusal | None:
        """The vote has committed when this returns. It makes no call to Slack, which waits 3 s."""
        try:
            press = _Press.model_validate(payload)
        except ValidationError:
            return None  # Slack also sends interactions that are none of our buttons.
        if press.team.id != app.spec.workspace_id:
            return None
        (button,) = press.actions
        async with self._database.reading() as tx:
            message = await tx.get(SlackMessage, button.value.partition(":")[0])
            if message is None or (message.tenant_id, message.app_id) != (app.tenant_id, app.id):
                return None
            latest = await tx.get(SlackPress, (message.id, press.user.id))
            if latest and latest.pressed_at >= button.action_ts:
                return None
        refusal = None
        try:
            await self._vote(app, message, press)
        except Problem as problem:
            refusal = Refusal(app, press.channel.id, press.user.id, problem.detail)
        # A refused press is noted too, or it could be replayed once the member may answer.
        await self._note(message, press)
        return refusal

    async def explain(self, refusal: Refusal) -> None:
        """Tells only the member who pressed. Call it after acknowledging the press."""
        with suppress(SlackError):
            await self._api.call(
                self._apps.unsealed(refusal.app),
                "chat.postEphemeral",
                channel=refusal.conversation_id,
                user=refusal.member_id,
                **blocks.plain(f"Your answer did not count. {refusal.cause[:1000]}"),
            )

    async def _vote(self, app: SlackApp, message: SlackMessage, press: _Press) -> None:
        (button,) = press.actions
        if abs(now() - button.action_ts) > MAX_AGE:
            raise Conflict("It took too long to arrive. Press the button again.")
        async with self._database.reading() as tx:
            voter = await _voter(tx, app, message, press.user.id)
            surface = await _shown_surface(tx, app, message, button)
        action = Action(name="slack", context={"confirmed": button.action_id == blocks.APPROVE})
        origin = {"via": "slack", "slackWorkspaceId": press.team.id, "slackMemberId": press.user.id}
        vote = RelayedSubmission(action=action, origin=origin)
        await self._resolver.resolve(voter, surface.id, vote)

    async def _note(self, message: SlackMessage, press: _Press) -> None:
        at = min(press.actions[0].action_ts, now() + MAX_AGE)
        row = insert(SlackPress).values(
            message_id=message.id, member_id=press.user.id, pressed_at=at
        )
        later = {"pressed_at": func.greatest(SlackPress.pressed_at, at)}
        async with self._database.transaction() as tx:
            if await tx.get(SlackMessage, message.id, with_for_update={"key_share": True}):
                await tx.execute(row.on_conflict_do_update("slack_presses_pkey", set_=later))


async def _voter(tx: Tx, app: SlackApp, message: SlackMessage, member_id: str) -> Principal:
    if user := await links.find_user(tx, app.spec, message, member_id):
        return await links.authenticate(tx, user)
    raise Forbidden(
        "Your Slack account is not linked to someone who was asked. Answer in the Portal, or ask "
        "an administrator to link it."
    )


async def _shown_surface(tx: Tx, app: SlackApp, message: SlackMessage, button: _Button) -> Surface:
    surface = await tx.get(Surface, message.surface_id) if message.surface_id else None
    if surface is None:
        raise NotFound("The request was erased.")
    if surface.choice is Choice.EDITED or button.value != blocks.button_value(message.id, surface):
        raise Conflict("The arguments were edited since. Read and answer it in the Portal.")
    has_buttons = message.user_id or links.shows_arguments(app.spec, message)
    if not has_buttons or not blocks.is_decidable(surface):
        raise Conflict("Read and answer it in the Portal.")
    return surface
