"""Errors that say that somebody has to connect to an MCP server first."""

from typing import Literal

from orchestrator.domain.calls import Unsendable
from orchestrator.domain.model import Model
from orchestrator.registry.connections.spec import Per

Cause = Literal["never_connected", "ended", "more_scope"]


class ConsentNeeded(Model):
    server: str
    per: Per
    url: str
    """The Portal's page where a person connects."""
    cause: Cause
    scopes: list[str] = []
    """What the server asked for beyond the scopes that it had."""
    key: str
    """The key of the connection that is needed."""
    consent_id: str | None = None
    """The consent that did not suffice, if there was one."""

    @property
    def explanation(self) -> str:
        if self.cause == "more_scope":
            return f"The MCP server {self.server!r} needs more access: {' '.join(self.scopes)}."
        whose = "your" if self.per == "user" else "the tenant's"
        if self.cause == "ended":
            return f"The MCP server {self.server!r} has ended {whose} connection."
        return f"The MCP server {self.server!r} needs {whose} connection, and there is none."


class NotConnected(Unsendable):
    """The request was not run, and needs a person's consent."""

    def __init__(self, needed: ConsentNeeded):
        who = "Connect" if needed.per == "user" else "An administrator can connect"
        super().__init__(f"{needed.explanation} {who} at {needed.url}")
        self.needed = needed


class OAuthRequired(Unsendable):
    """The server wants OAuth, and was added without `auth`."""
