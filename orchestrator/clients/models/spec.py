"""Which model is meant, and what it gives back."""

from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from orchestrator.domain.model import Model, Name
from orchestrator.domain.segments import Usage

ANTHROPIC = "anthropic"
# All but Anthropic speak OpenAI's chat and embeddings API.
ADDRESSES = {
    ANTHROPIC: "https://api.anthropic.com",
    "deepseek": "https://api.deepseek.com",
    "google": "https://generativelanguage.googleapis.com/v1beta/openai",
    "groq": "https://api.groq.com/openai/v1",
    "mistral": "https://api.mistral.ai/v1",
    "openai": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
}

Provider = Annotated[
    str, StringConstraints(to_lower=True, pattern=r"^[A-Za-z][A-Za-z0-9_-]*$", max_length=64)
]


class ModelSpec(Model):
    provider: Provider
    name: Name
    base_url: str | None = Field(
        None, pattern=r"^https?://[^\s/?#@]+(/[^\s?#]*)?$", max_length=2048
    )
    """The key is sent there, so guard it as you would any address of a secret."""

    @model_validator(mode="after")
    def _has_an_address(self) -> Self:
        if not self.base_url and self.provider not in ADDRESSES:
            raise ValueError(
                f"the provider must be one of {', '.join(ADDRESSES)}, "
                "or have the `baseUrl` of an OpenAI-compatible API"
            )
        return self

    @property
    def address(self) -> str:
        return self.base_url or ADDRESSES[self.provider]

    @property
    def key_name(self) -> str:
        """The credential that holds its key."""
        return f"{self.provider.upper().replace('-', '_')}_API_KEY"


@dataclass(frozen=True)
class Completion:
    text: str
    usage: Usage


@dataclass(frozen=True)
class Embeddings:
    vectors: list[list[float]]
    """One for each text, in order."""
    usage: Usage


class ModelFault(Exception):
    """The message holds nothing of the provider's answer, which may quote the key or the prompt."""

    def __init__(self, spec: ModelSpec, cause: str, *, may_pass: bool = False):
        self.message = f"The model {spec.provider}/{spec.name} {cause}"
        self.may_pass = may_pass
        """Whether the same request may work later."""
        super().__init__(self.message)
