from collections import Counter
from datetime import datetime
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator
from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.model import Id
from orchestrator.infra.db.tables import Table, Typed, deleted_with
from orchestrator.infra.resources.fields import Url
from orchestrator.operations.notifications.tables import ChannelRow, ChannelSpec

_WorkspaceId = Annotated[str, StringConstraints(pattern=r"^T[A-Z0-9]{2,30}$")]
_ChannelId = Annotated[str, StringConstraints(pattern=r"^[CG][A-Z0-9]{2,30}$")]
_MemberId = Annotated[str, StringConstraints(pattern=r"^[UW][A-Z0-9]{2,30}$")]
_Secret = Annotated[
    str, StringConstraints(strip_whitespace=True, pattern=r"^[\x21-\x7e]+$", max_length=500)
]


class SlackAppSpec(ChannelSpec):
    """A Slack app lets approvers answer in Slack."""

    workspace_id: _WorkspaceId = Field(description="Such as T0123ABCD.")
    bot_token: _Secret | None = Field(None, description="Required. It starts with xoxb-.")
    app_token: _Secret | None = Field(None, description="For Socket Mode. It starts with xapp-.")
    signing_secret: _Secret | None = Field(None, description="For signed requests.")
    channel_id: _ChannelId | None = Field(
        None, description="A channel that is told of every request, such as C0123ABCD."
    )
    show_arguments_in_channel: bool = Field(
        False, description="Shows the arguments and the buttons to everyone in the channel."
    )
    link_by_email: bool = Field(
        True, description="Links a user to the member who has confirmed the same address."
    )
    members: dict[Id, _MemberId] = Field(
        {}, max_length=5000, description="Links users to Slack's member ids, such as U0123ABCD."
    )
    api_url: Url = Field("https://slack.com/api", description="The address of Slack's Web API.")

    @model_validator(mode="after")
    def _one_user_for_each_member(self) -> Self:
        for member, times in Counter(self.members.values()).most_common(1):
            if times > 1:
                raise ValueError(f"`members` links {member} to several users, so keep only one")
        return self


class SlackApp(ChannelRow):
    __tablename__ = "slack_apps"

    spec: Mapped[SlackAppSpec] = mapped_column(Typed(SlackAppSpec))


class SlackMessage(Table):
    """Where a surface was posted. The text is not stored."""

    __tablename__ = "slack_messages"
    __table_args__ = (
        deleted_with("slack_apps", "app_id"),
        UniqueConstraint("surface_id", "app_id", "addressee"),
        Index(None, "tenant_id", "app_id"),
        Index(None, "blank_after", postgresql_where="surface_id is null"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    tenant_id: Mapped[str]
    app_id: Mapped[str]
    surface_id: Mapped[str | None] = mapped_column(ForeignKey("surfaces.id", ondelete="SET NULL"))
    """Null once the surface is erased, until the message has been blanked."""
    addressee: Mapped[str]
    """Slack's id of a member or a channel."""
    user_id: Mapped[str | None]
    """Null in a channel."""
    link_digest: Mapped[str | None]
    """The digest of what linked the user to the member."""
    conversation_id: Mapped[str | None]
    ts: Mapped[str | None]
    """Slack's id of the message within the conversation. Null until it is posted."""
    blank_after: Mapped[datetime]
    """If the surface is erased, the earliest time for an attempt to blank the message."""


class SlackPress(Table):
    """A member's latest press on a message, so that no press counts twice."""

    __tablename__ = "slack_presses"

    message_id: Mapped[str] = mapped_column(
        ForeignKey("slack_messages.id", ondelete="CASCADE"), primary_key=True
    )
    member_id: Mapped[str] = mapped_column(primary_key=True)
    pressed_at: Mapped[datetime]
