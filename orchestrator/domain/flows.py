"""Types for flows. Each step of a flow is a child run."""

from typing import Literal, TypeAlias

from orchestrator.domain.handoffs import Takeover
from orchestrator.domain.json import JsonObject
from orchestrator.domain.messages import Message
from orchestrator.domain.model import Model
from orchestrator.domain.retention import Retention
from orchestrator.domain.runs import Failure, Limits

ContextMode: TypeAlias = Literal["session", "snapshot", "isolated"]

ONLY_CALL = "onlyCall"
"""A key in the progress of a run that has declared its only call and will end with its result."""


class HistoryRange(Model):
    """A range of a session's messages, up to and including one segment of one run."""

    session_id: str
    first_run: int = 0
    run: int
    segment: int


class StepAssignment(Model):
    """Describes which step of a flow a run executes, and how its work is shown."""

    place: list[int] = []
    """The path of step indexes to this step in the agent's manifest."""
    name: str | None = None
    input_is_json: bool = False
    phase: str | None = None
    silent: bool = False
    audience: str | None = None
    """The run whose stream shows this one's work."""
    shows: Literal["all", "calls", "phases"] = "all"
    hands_over: bool = False
    """The step only invokes another agent, which takes its place in the flow."""
    takeover: Takeover | None = None
    began_at: float = 0
    """How many seconds the flow had worked when this step began."""
    model_settings: JsonObject | None = None
    """What the caller of a root run set, on top of its manifest's settings."""


class NewStep(Model):
    id: str
    input: str | list[JsonObject]
    assignment: StepAssignment
    earlier: list[HistoryRange]
    limits: Limits
    retention: Retention | None = None
    retries: str | None = None
    """The id of the step's run before the flow was retried. The new run continues its work."""
    starts_over: bool = False
    """That run's only call gave no result, so the new run declares it again."""


class FlowUpdate(Model):
    """What a declarative agent's segment returns besides its messages and calls."""

    progress: JsonObject = {}
    """State that the driver needs for its next segment."""
    kept: list[Message] = []
    """Messages from steps to add to the transcript. They are already screened and streamed."""
    steps: list[NewStep] = []
    live_steps: int = 0
    """The count includes the new steps. The next segment is due when one of them has ended."""
    unoffered: list[str] = []
    """The ids of calls to tools that the model was not offered."""
    handed_to: list[str] | None = None
    """The new value of `Run.handed_to`, if it changes."""
    is_done: bool = False
    output: str | None = None
    """If this is None, the output is the text of the segment's last message."""
    output_is_json: bool = False
    output_if_redacted: JsonObject | None = None
    """For an `output` that quotes the reply: what redaction leaves of it, besides `text`."""
    failure: Failure | None = None
