"""What the TypeScript SDK asks of the server that it embeds."""

from typing import Annotated

from pydantic import Field

from orchestrator.domain.model import Model

_GivenPath = Annotated[str, Field(min_length=1)]


class EmbedRequest(Model):
    agents: list[_GivenPath] = []
    tools: list[str] = []
    """The names of the local tools that the caller serves."""
    data_dir: _GivenPath | None = None
    env: dict[str, str] = {}
