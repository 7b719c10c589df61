"""The AG-UI request models, limited to the fields that the orchestrator uses."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, StringConstraints

from orchestrator.domain.client_tools import MAX_TOOLS
from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.messages import MessageId
from orchestrator.domain.model import Model

MAX_MESSAGES = 20_000
"""Clients send their whole history with every request."""

_ClientId = Annotated[str, StringConstraints(pattern=r"^[^\x00]+$", max_length=255)]


class _LenientModel(Model):
    model_config = ConfigDict(extra="ignore")


class ClientMessage(_LenientModel):
    id: MessageId
    role: str
    content: Json = None
    tool_call_id: str | None = None
    error: str | None = None


class FrontEndTool(_LenientModel):
    name: str
    description: str | None = None
    parameters: JsonObject | None = None

    def declared(self) -> JsonObject:
        schema = {"inputSchema": self.parameters} if self.parameters else {}
        return {"name": self.name, "description": self.description or "", **schema}


class PageContext(_LenientModel):
    description: str = ""
    value: Json = ""


class Resume(_LenientModel):
    interrupt_id: MessageId
    status: Literal["resolved", "cancelled"]
    payload: Json = None


class RunAgentInput(_LenientModel):
    thread_id: _ClientId
    run_id: _ClientId
    protocol_version: str | None = None
    messages: list[ClientMessage] = Field([], max_length=MAX_MESSAGES)
    state: Json = None
    tools: list[FrontEndTool] | None = Field(None, max_length=MAX_TOOLS)
    resume: list[Resume] | None = Field(None, max_length=1000)
    context: list[PageContext] | None = Field(None, max_length=1000)
    forwarded_props: Json = None

    @property
    def is_legacy(self) -> bool:
        """Whether the client is older than 1.0, the first version that sends this field."""
        return (self.protocol_version or "0").startswith("0")

    @property
    def trailing_user_message(self) -> ClientMessage | None:
        spoken = (m for m in reversed(self.messages) if m.role in ("user", "assistant"))
        last = next(spoken, None)
        return last if last and last.role == "user" else None

    @property
    def a2ui_action(self) -> JsonObject | None:
        match self.forwarded_props:
            case {"a2uiAction": {"userAction": dict(action)}}:
                return action
        return None
