"""The requests and the answer of `/api/calls`."""

from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from orchestrator.domain.calls import ToolResult
from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.model import Model, Name
from orchestrator.domain.runs import Failure
from orchestrator.domain.workspace import Workspace
from orchestrator.engine.gateway.outcomes import Report, UnusableResult

_SessionId = Annotated[str, StringConstraints(min_length=1, max_length=256)]
_UserMessage = Annotated[str, StringConstraints(max_length=1_000_000)]


class CallIdentity(Model):
    """What makes two requests the same call."""

    tool: Name
    arguments: JsonObject = {}
    session_id: _SessionId | None = Field(
        None, description="Calls with the same id share totals, origins and standing approvals."
    )
    working_directory: Annotated[str, StringConstraints(min_length=1, max_length=4096)] | None = (
        Field(None, description="The absolute path of the folder in which relative paths start.")
    )


class NewCall(CallIdentity):
    user_message: _UserMessage | None = Field(
        None, description="What the user wrote. It counts if the agent has `trustUserMessage`."
    )
    workspace: Workspace | None = None
    runs_in: Literal["caller"] | None = Field(
        None, description="Refuses the call if the name belongs to an MCP or HTTP tool."
    )
    hook: bool = Field(
        False, description="A coding assistant's hook asks, so a report may never come."
    )


class UserMessage(Model):
    session_id: _SessionId
    user_message: _UserMessage


class CallReport(Model):
    """Has exactly one of `result`, `error` and `unusable`."""

    result: Json = None
    error: str | None = Field(None, description="The function failed, with this message.")
    unusable: Annotated[str, StringConstraints(max_length=1000)] | None = Field(
        None, description="The function returned, and this is why its result cannot be sent."
    )
    attempt: int | None = Field(
        None, ge=1, description="The attempt that ran. By default the last."
    )

    @model_validator(mode="after")
    def _has_one_outcome(self) -> Self:
        others = (self.error is not None) + (self.unusable is not None)
        if others + (self.result is not None) > 1 or not (
            others or "result" in self.model_fields_set
        ):
            raise ValueError("give exactly one of `result`, `error` and `unusable`")
        return self

    @property
    def outcome(self) -> Report:
        if self.unusable is not None:
            return UnusableResult(self.unusable)
        if self.error is not None:
            return ToolResult(content=[{"type": "text", "text": self.error}], is_error=True)
        if isinstance(self.result, str):
            return ToolResult(content=[{"type": "text", "text": self.result}])
        return ToolResult(structured=self.result)


class HookReport(CallReport):
    call: CallIdentity | None = Field(
        None, description="Names a hook's call, with the arguments that ran, if its key is unknown."
    )


class CallAnswer(Model):
    id: str
    run_id: str
    tool: str
    status: Literal["run", "waiting", "finished"]
    arguments: JsonObject = Field(description="They may have been edited or redacted.")
    attempt: int = Field(description="How often the call has been sent, or `run` given.")
    waiting_for: Literal["person", "report", "caller", "server"] | None = None
    url: str | None = Field(None, description="Where a person is needed.")
    result: Json = None
    result_error: Failure | None = Field(
        None, description="A write ran, but its result cannot be given. The call has succeeded."
    )
    error: Failure | None = None
