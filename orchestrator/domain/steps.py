"""A flow's steps are runs of their own. This is what they are given, and how a flow goes on."""

from typing import Literal, TypeAlias

from orchestrator.domain.json import JsonObject
from orchestrator.domain.messages import Message
from orchestrator.domain.model import Model
from orchestrator.domain.retention import Retention
from orchestrator.domain.runs import Failure, Limits

Context: TypeAlias = Literal["session", "snapshot", "isolated"]

ONLY_CALL = "onlyCall"
"""In the progress of a run that has declared its one call, and will end with the result."""


class Excerpt(Model):
    """A session's messages up to and including one segment of one run."""

    session_id: str
    first_run: int = 0
    run: int
    segment: int


class Assignment(Model):
    """A run's part in a flow."""

    place: list[int] = []
    """The numbers of the steps that lead to it in its agent's manifest."""
    name: str | None = None
    input_is_json: bool = False
    phase: str | None = None
    silent: bool = False
    audience: str | None = None
    """The run whose stream shows this one's work."""
    shows: Literal["all", "calls", "phases"] = "all"
    hands_over: bool = False
    """It only invokes another agent, which takes its place in the flow."""
    began_at: float = 0
    """How many seconds its flow had worked by then."""


class NewStep(Model):
    id: str
    input: str | list[JsonObject]
    assignment: Assignment
    earlier: list[Excerpt]
    limits: Limits
    retention: Retention | None = None


class Course(Model):
    """What a declarative agent's segment says beyond its messages and calls."""

    progress: JsonObject = {}
    """The driver's own notes, for its next segment."""
    kept: list[Message] = []
    """What steps said, which joins the transcript. It has been screened and shown already."""
    steps: list[NewStep] = []
    live_steps: int = 0
    """With the new ones. The next segment is due when one of them has ended."""
    unoffered: list[str] = []
    """Calls to tools that the model was not offered."""
    is_done: bool = False
    output: str | None = None
    """By default, the text of the segment's last message."""
    output_is_json: bool = False
    failure: Failure | None = None
