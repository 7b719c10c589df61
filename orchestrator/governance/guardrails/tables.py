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
    name: Name
    detector: Literal["secrets", "personal-data", "patterns", "size", "classifier", "service"]
    action: Action = "block"
    stages: list[Stage] = Field(list(Stage), min_length=1, max_length=8)
    agents: list[Name] = Field([], max_length=1000, description="By default, all.")
    tools: list[Name] = Field([], max_length=1000, description="By default, all.")
    approval_policy: Name | None = Field(
        None, description="Who is asked, for the action `ask` or when a service answers `ask`."
    )

    kinds: list[PersonalData] | None = Field(None, max_length=8)
    phone_regions: list[_Region] | None = Field(None, max_length=20)
    patterns: list[_Pattern] | None = Field(None, min_length=1, max_length=100)
    max_characters: int | None = Field(None, ge=1)
    url: Url | None = None
    headers: Headers | None = None
    secret: SigningSecret | None = None
    timeout_seconds: float | None = Field(None, gt=0, le=60)


class Guardrail(ResourceRow):
    __tablename__ = "guardrails"

    spec: Mapped[GuardrailSpec] = mapped_column(Typed(GuardrailSpec))
