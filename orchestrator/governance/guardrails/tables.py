from typing import Annotated, Literal, TypeAlias

from pydantic import Field, StringConstraints
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.guardrails import Action, Stage
from orchestrator.domain.model import Name
from orchestrator.infra.db.tables import Typed
from orchestrator.infra.resources.fields import Headers, SigningSecret, Url
from orchestrator.infra.resources.resource import Spec
from orchestrator.infra.resources.tables import ResourceRow

PersonalData: TypeAlias = Literal["email", "phone", "card", "iban"]

_Pattern = Annotated[str, StringConstraints(min_length=1, max_length=2000)]
_Region = Annotated[str, StringConstraints(strip_whitespace=True, to_upper=True, max_length=2)]


class GuardrailSpec(Spec):
    """A guardrail checks what goes into and comes out of agents and tools."""

    name: Name = Field(description="A name for the guardrail.")
    detector: Literal["secrets", "personal-data", "patterns", "size", "classifier", "service"] = (
        Field(description="What it looks for, or which kind of service it asks.")
    )
    action: Action = Field(
        "block",
        description="What happens when it finds something. Asking needs an approval policy.",
    )
    stages: list[Stage] = Field(
        list(Stage),
        min_length=1,
        max_length=8,
        description="Where it looks: a run's input, a call's arguments, a tool's results or an "
        "agent's output.",
    )
    agents: list[Name] = Field(
        [],
        max_length=1000,
        description="The agents that it covers, with their sub-agents. By default, all.",
    )
    tools: list[Name] = Field(
        [],
        max_length=1000,
        description="The tools whose arguments and results it covers. By default, all.",
    )
    approval_policy: Name | None = Field(
        None, description="Who is asked, for the action `ask` or when a service answers `ask`."
    )

    kinds: list[PersonalData] | None = Field(
        None, max_length=8, description="The kinds of personal data to find. By default, all."
    )
    phone_regions: list[_Region] | None = Field(
        None,
        max_length=20,
        description="The countries of phone numbers that have no country code. By default, US.",
    )
    patterns: list[_Pattern] | None = Field(
        None, min_length=1, max_length=100, description="The RE2 regular expressions to find."
    )
    max_characters: int | None = Field(
        None,
        ge=1,
        description="The most text in one input, call, result or step, for the size detector.",
    )
    url: Url | None = Field(None, description="The address of your classifier or service.")
    headers: Headers | None = Field(None, description="Sent to that address. They are kept secret.")
    secret: SigningSecret | None = Field(None, description="Signs each request to your service.")
    timeout_seconds: float | None = Field(
        None, gt=0, le=60, description="How long your classifier or service may take. By default 5."
    )


class Guardrail(ResourceRow):
    __tablename__ = "guardrails"

    spec: Mapped[GuardrailSpec] = mapped_column(Typed(GuardrailSpec))
