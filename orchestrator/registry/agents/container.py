"""The settings of an agent that the orchestrator runs in a container."""

from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from orchestrator.domain.model import Model
from orchestrator.infra.templates import paths_in
from orchestrator.registry.credentials.placeholders import are_all_credentials
from orchestrator.registry.tools.http.spec import refuse_literal_secrets

_STEP = r"[a-z0-9]+((\.|_|__|-+)[a-z0-9]+)*"
_IMAGE = rf"^[a-z0-9.-]+(:\d+)?(/{_STEP})+((:\w[\w.-]*)?@sha256:[0-9a-f]{{64}}|:\w[\w.-]*)$"
_Variable = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", max_length=128)]
_Value = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$", max_length=8192)]


class ContainerSpec(Model):
    image: str = Field(
        pattern=_IMAGE, max_length=500, description="REGISTRY/NAME with a :tag or an @digest."
    )
    port: int = Field(8000, ge=1024, le=65535, description="The port on which the agent listens.")
    env: dict[_Variable, _Value] = Field(
        {},
        max_length=100,
        description="Its environment variables. A value may name a credential as {{secrets.NAME}}.",
    )
    memory_mb: int = Field(512, ge=32, le=16_384, description="Its memory limit, in MB.")
    cpus: float = Field(1, ge=0.1, le=8, description="How many CPUs it may use.")

    @model_validator(mode="after")
    def _refuse_literal_secrets(self) -> Self:
        if not are_all_credentials(paths_in(self.env)):
            raise ValueError("a placeholder in `env` must be {{secrets.NAME}} or {{env.NAME}}")
        refuse_literal_secrets(self.env.items())
        return self
