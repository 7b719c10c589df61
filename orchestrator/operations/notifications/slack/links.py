"""Links users to the members of a Slack workspace, by member id or e-mail, never by name."""

from sqlalchemy import select

from orchestrator.domain.json import digest
from orchestrator.domain.principals import Principal
from orchestrator.identity import tokens
from orchestrator.identity.sign_in_expiry import require_recent_sign_in
from orchestrator.identity.tables import User
from orchestrator.infra.db.database import Tx
from orchestrator.operations.notifications.slack.tables import SlackAppSpec, SlackMessage
from orchestrator.operations.notifications.slack.web_api import SlackError, WebApi


def link_digest(app: SlackAppSpec, user: User) -> str | None:
    """Returns a digest of what links the user to a member, or None if nothing does.

    When the link changes, the buttons on the user's earlier messages stop working.
    """
    basis = app.members.get(user.id) or (user.email if app.link_by_email else None)
    return digest([app.workspace_id, basis, user.created_at.timestamp()]) if basis else None


async def find_member(api: WebApi, app: SlackAppSpec, user: User) -> str | None:
    if user.id in app.members or not link_digest(app, user):
        return app.members.get(user.id)
    try:
        member = (await api.call(app, "users.lookupByEmail", email=user.email)).get("user")
    except SlackError as error:
        if error.code == "users_not_found":
            return None
        raise
    if not isinstance(member, dict):
        raise SlackError("no_valid_answer")
    is_theirs = (
        member.get("is_email_confirmed") is True
        and member.get("team_id") == app.workspace_id
        and not any(member.get(flag) for flag in ("deleted", "is_bot", "is_stranger"))
        and member.get("id") not in app.members.values()
    )
    return str(member.get("id")) if is_theirs else None


async def find_user(tx: Tx, app: SlackAppSpec, message: SlackMessage, member: str) -> User | None:
    """Returns the user whom this member stands for, on the message's surface."""
    if user_id := next((id for id, linked in app.members.items() if linked == member), None):
        user = await tx.get(User, (message.tenant_id, user_id))
        return user if message.user_id in (None, user_id) else None
    # A link by address was looked up when the member got their own message about this surface.
    direct = await tx.scalar(
        select(SlackMessage).filter_by(
            surface_id=message.surface_id, app_id=message.app_id, addressee=member
        )
    )
    if direct is None or message.user_id not in (None, direct.user_id):
        return None
    user = await tx.get(User, (direct.tenant_id, direct.user_id))
    return user if user and direct.link_digest == link_digest(app, user) else None


def shows_arguments(app: SlackAppSpec, message: SlackMessage) -> bool:
    """Whether the message is in a channel that may read arguments."""
    return app.show_arguments_in_channel and message.addressee == app.channel_id


async def authenticate(tx: Tx, user: User) -> Principal:
    """Returns the linked user's principal. Raises Unauthenticated if their sign-in has lapsed."""
    await require_recent_sign_in(tx, user, None)
    return tokens.require_a_role(tokens.principal_of(user))
