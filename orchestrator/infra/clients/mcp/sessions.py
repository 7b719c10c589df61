"""A stateful server's session, and the signs that the server has forgotten it."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Protocol

from pydantic import BaseModel, Field

from orchestrator.domain.calls import NotSent

MAX_COOKIES = 50
MAX_COOKIE_BYTES = 4096

_COOKIE = re.compile(r"\s*([\w!#$%&'*+.^`|~-]+)\s*=([ -:<-~]*)(?:;|$)", re.ASCII)
_DELETED = re.compile(r";\s*(max-age\s*=\s*(0+|-\d+)\s*(;|$)|expires=[^;]*\b1970\b)", re.IGNORECASE)
_UNINITIALIZED = re.compile(r"not initiali[sz]ed|before initiali[sz]ation", re.IGNORECASE)
# "Expired", "terminated" and "closed" are left out, since they may interrupt a call that has begun.
_UNKNOWN_SESSION = re.compile(
    r"(unknown|invalid|no valid|no such|missing) (mcp.)?session"
    r"|session( id)?( \S+)? (was |is )?(not found|unknown|invalid)",
    re.IGNORECASE,
)


class HttpSession(BaseModel):
    """All that any process needs to continue a Streamable HTTP session. It is a secret."""

    id: str = Field("", repr=False)
    cookies: dict[str, str] = Field(default_factory=dict, repr=False)
    """A load balancer may use one to send each request to the replica that has the session."""
    path: str = Field("", repr=False)
    """The endpoint's path, after any redirect."""
    version: str = ""
    has_state: bool = False
    """Whether a tool has answered in it. Until then, losing it loses nothing."""

    def take_cookies(self, set_cookie_headers: list[str]) -> None:
        """A session has one URL, so a cookie's domain and path do not matter."""
        for header in set_cookie_headers:
            if len(header) > MAX_COOKIE_BYTES or not (found := _COOKIE.match(header)):
                continue
            name, value = found[1], found[2].strip()
            if _DELETED.search(header):
                self.cookies.pop(name, None)
            elif name in self.cookies or len(self.cookies) < MAX_COOKIES:
                self.cookies[name] = value

    def cookie_header(self, configured: Mapping[str, str]) -> dict[str, str]:
        own = [value for name, value in configured.items() if name.lower() == "cookie"]
        pairs = [f"{name}={value}" for name, value in self.cookies.items()]
        return {"cookie": "; ".join(own + pairs)} if pairs else {}


class SessionLost(NotSent):
    """The call did not run, because the session that it was meant for is gone."""


class Conversation(Protocol):
    """Whose call it is, and where its session with this server is kept."""

    @property
    def user(self) -> str: ...

    @property
    def id(self) -> int: ...

    @property
    def run_began_at(self) -> datetime: ...

    async def has_called_before(self) -> bool:
        """Whether an earlier call went to this server, through any worker."""

    async def load(self) -> HttpSession | None: ...

    async def add(self, session: HttpSession) -> HttpSession:
        """Returns the session to use, which is another if a parallel call stored one first."""

    async def update(self, session: HttpSession) -> None: ...

    async def drop(self, session: HttpSession) -> None:
        """Records that the server has forgotten the session."""

    def note_loss(self, noticed_at: datetime | None) -> None:
        """Reports that earlier state is gone. None means that the server did not lose it."""

    def require_intact(self) -> None:
        """Raises SessionLost if the call must not run without the state that was lost."""


def mentions_session(error_text: str) -> bool:
    return "session" in error_text.lower() or says_uninitialized(error_text)


def says_uninitialized(error_text: str) -> bool:
    return bool(_UNINITIALIZED.search(error_text))


def says_session_is_unknown(error_text: str) -> bool:
    """Whether the error is one that servers give before they look at the request."""
    return bool(_UNKNOWN_SESSION.search(error_text)) or says_uninitialized(error_text)
