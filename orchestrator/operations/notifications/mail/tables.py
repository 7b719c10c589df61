from typing import Annotated, Literal

from pydantic import Field, StringConstraints
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.model import EmailAddress
from orchestrator.infra.db.tables import Typed
from orchestrator.operations.notifications.tables import ChannelRow, ChannelSpec

_PORTS = {"starttls": 587, "tls": 465, "none": 25}

_Credential = Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f\x7f]+$", max_length=1024)]


class MailServerSpec(ChannelSpec):
    """A mail server tells approvers by e-mail what waits for them."""

    host: Annotated[str, StringConstraints(strip_whitespace=True, max_length=253)] = Field(
        description="The SMTP server's host name."
    )
    port: int | None = Field(
        None, ge=1, le=65_535, description="By default 587 for starttls, 465 for tls, else 25."
    )
    security: Literal["starttls", "tls", "none"] = Field(
        "starttls", description="How the connection is encrypted."
    )
    username: _Credential | None = Field(None, description="The login, if the server needs one.")
    password: _Credential | None = Field(
        None, description="That login's password. It is never shown again."
    )
    sender: EmailAddress = Field(description="The address that mail comes from.")
    ca_certificate: Annotated[str, StringConstraints(max_length=50_000)] | None = Field(
        None, description="In PEM, to trust in place of the public authorities."
    )
    digest_seconds: float = Field(
        60,
        ge=0,
        le=3600,
        description="The least time between two mails to one person. What comes in between is "
        "sent as one mail.",
    )

    @property
    def effective_port(self) -> int:
        return self.port or _PORTS[self.security]


class MailServer(ChannelRow):
    __tablename__ = "mail_servers"

    spec: Mapped[MailServerSpec] = mapped_column(Typed(MailServerSpec))
