"""The Slack app resource."""

from collections.abc import Mapping

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Invalid
from orchestrator.identity.tables import User
from orchestrator.infra.db.database import Tx
from orchestrator.infra.keyring import Keyring
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import get_referenced, in_tenant, require_room
from orchestrator.infra.resources.store import Store
from orchestrator.operations.notifications.channels import Batch, Channel, Outcome
from orchestrator.operations.notifications.slack import links
from orchestrator.operations.notifications.slack.sender import SlackSender
from orchestrator.operations.notifications.slack.tables import SlackApp, SlackAppSpec

CHANGED_TOPIC = "slack-apps"
MAX_APPS = 10


class SlackApps(Channel[SlackAppSpec, SlackApp]):
    name = "slackApps"
    noun = "Slack app"
    spec = SlackAppSpec
    table = SlackApp
    secret_fields = ("bot_token", "app_token", "signing_secret")
    address_fields = ("api_url",)
    follows_changes = True
    how_to_reach = "Give them an `email`, or list them in `members`."

    def __init__(self, keyring: Keyring, sender: SlackSender):
        self._keyring = keyring
        self._sender = sender

    async def resolve(self, change: Change, spec: SlackAppSpec) -> SlackAppSpec:
        if not (spec.bot_token or "").startswith("xoxb-"):
            raise Invalid(
                "`botToken` must be the app's Bot User OAuth Token, which starts with xoxb-.",
                place=["botToken"],
            )
        if spec.app_token and not spec.app_token.startswith("xapp-"):
            raise Invalid(
                "`appToken` must be an app-level token, which starts with xapp-.",
                place=["appToken"],
            )
        if not spec.app_token and not spec.signing_secret:
            raise Invalid(
                "The buttons need a way back. Give `appToken` for Socket Mode, or `signingSecret` "
                "for signed requests."
            )
        if spec.show_arguments_in_channel and not spec.channel_id:
            raise Invalid("`showArgumentsInChannel` needs a `channelId`.", place=["channelId"])
        for user_id in spec.members:
            await get_referenced(change, User, "user", user_id)
        return spec

    async def saving(
        self, change: Change, row: SlackApp, before: SlackAppSpec | None
    ) -> str | None:
        if before is None:
            await require_room(change, SlackApp, MAX_APPS, "Slack apps")
        return await super().saving(change, row, before)

    def unsealed(self, row: SlackApp) -> SlackAppSpec:
        return row.spec.model_copy(update=self._keyring.unseal(row.secrets))

    async def reachable(self, tx: Tx, row: SlackApp, users: list[User]) -> list[User]:
        return [user for user in users if links.link_digest(row.spec, user)]

    def places(self, row: SlackApp) -> list[str]:
        return [row.spec.channel_id] if row.spec.channel_id else []

    async def send(self, row: SlackApp, batch: Batch) -> Outcome:
        return await self._sender.send(row, self.unsealed(row), batch)


async def update_slack_apps(stores: Mapping[str, Store], change: Change) -> None:
    """A configuration rule. It unlinks deleted users, so that nobody inherits a link by its id."""
    if change.touched(SlackApps.name):
        change.tx.notify(CHANGED_TOPIC)
    if not (deleted := set(change.deleted("users"))):
        return
    for row in list(await change.tx.scalars(in_tenant(SlackApp, change.tenant_id))):
        kept = {id: member for id, member in row.spec.members.items() if id not in deleted}
        if kept != row.spec.members:
            row.spec, row.updated_at = row.spec.model_copy(update={"members": kept}), now()
            stores[SlackApps.name].announce(change, row, "updated")
