"""The credential spec and table."""

from typing import Annotated

from pydantic import Field, StringConstraints
from sqlalchemy import ForeignKeyConstraint
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.model import Id, Name
from orchestrator.infra.db.tables import Typed
from orchestrator.infra.resources.resource import Spec
from orchestrator.infra.resources.tables import ResourceRow, refers_to

MAX_VALUE_LENGTH = 16_384

Key = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_-]*$", max_length=128)]
# A key that is pasted or read from a file often ends with a line break.
_Value = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_VALUE_LENGTH)
]


class CredentialSpec(Spec):
    """A credential is a secret that tools and models use, and that agents never see."""

    key: Key = Field(description="Its name, as in {{secrets.NAME}}.")
    value: _Value | None = Field(
        None,
        repr=False,
        description="The secret. It is never shown again. Only a locked name that is for all "
        "agents may go without.",
    )
    agent_id: Name | None = Field(None, description="Only this agent uses it.")
    user_id: Name | None = Field(None, description="Only this user's runs use it.")
    account_id: Id | None = Field(
        None, description="The account that the user must come through: their own, or a service's."
    )
    locked: bool = Field(
        False,
        description="Users cannot store their own key under this name, and those that they have "
        "are not used.",
    )


class Credential(ResourceRow):
    __tablename__ = "credentials"

    spec: Mapped[CredentialSpec] = mapped_column(Typed(CredentialSpec))
    agent_id: Mapped[str | None]

    @classmethod
    def constraints(cls) -> tuple[ForeignKeyConstraint]:
        return (refers_to("agents", "agent_id"),)


def locking_slots(key: str, agent_id: str | None) -> list[str]:
    """Returns the row keys of the credentials that can lock this name for this agent."""
    return [slot(key, each, None, None) for each in dict.fromkeys((agent_id, None))]


def slot(key: str, agent_id: str | None, user_id: str | None, account_id: str | None) -> str:
    """Returns a row's `key`. Only the last part can hold a slash, so scopes never collide."""
    return "/".join(part or "" for part in (key, agent_id, account_id, user_id))
