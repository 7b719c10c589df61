"""Names and payloads shared with Temporal. They hold ids and verdicts, never content."""

from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

TASK_QUEUE = "orchestrator"
HEARTBEAT_TIMEOUT = timedelta(seconds=8)
"""A worker that is silent for this long counts as dead, and its activities are retried."""
WORKFLOW_TASK_TIMEOUT = HEARTBEAT_TIMEOUT
"""How long a dead worker can keep a workflow from the others."""

RUN_WORKFLOW = "Run"
DELIVERY_WORKFLOW = "WebhookDelivery"
EVALUATION_WORKFLOW = "Evaluation"
RELEASE_WORKFLOW = "Release"
SCHEDULE_WORKFLOW = "Schedule"
WORKFLOW_VERSIONS = {RUN_WORKFLOW: 2}
"""Raise a workflow's version, which is 1 by default, when its histories stop replaying. Those
that began under an earlier version are then replaced as soon as a worker starts."""
SURFACE_RESOLVE = "surfaceResolve"
RUN_CONTROL = "runControl"

NEXT_SEGMENT = "next_segment"
ATTEMPT_CALL = "attempt_call"
ABANDON_RUN = "abandon_run"
REPLACE_CHILD = "replace_child"
ATTEMPT_DELIVERY = "attempt_delivery"
ADVANCE_EVALUATION = "advance_evaluation"
ADVANCE_RELEASE = "advance_release"
FIRE_SCHEDULE = "fire_schedule"


def workflow_id(subject_id: str, generation: int) -> str:
    return f"{subject_id}~{generation}" if generation else subject_id


def subject_of(workflow_id: str) -> str:
    return workflow_id.partition("~")[0]


class ReleaseStage(StrEnum):
    """The stages of a release, in order."""

    START = "start"
    CONTRACT_CHECK = "contract_check"
    EVALUATION = "evaluation"
    BEHAVIOR_CHECK = "behavior_check"
    SIGN_OFF = "sign_off"
    AUTHORISATION = "authorisation"
    CANARY = "canary"
    PROMOTION = "promotion"


@dataclass(frozen=True)
class StageKey:
    release_id: str
    stage: str


@dataclass(frozen=True)
class ScheduleKey:
    tenant_id: str
    schedule_id: str


@dataclass(frozen=True)
class SegmentKey:
    run_id: str
    segment: int = 1
    calls: int = 0
    """If not zero, the segment is known to have committed, with so many calls."""

    @property
    def lease(self) -> str:
        return f"{self.run_id}/{self.segment}"


@dataclass(frozen=True)
class CallKey:
    run_id: str
    segment: int
    position: int
    is_alone: bool = False
    """Its segment has no other call, which could be waiting for a signal or a timer."""

    @property
    def lease(self) -> str:
        return f"{self.run_id}/{self.segment}/{self.position}"


@dataclass(frozen=True)
class ChildKey:
    run_id: str
    generation: int


@dataclass(frozen=True)
class Wait:
    """Run the activity again when the surface settles, time is up, or `runControl` arrives."""

    surface_id: str | None = None
    seconds: float | None = None
    child_run_id: str | None = None
    """The workflow starts this run as a child, and runs the activity again when it ends."""
    child_generation: int = 0


REPEAT_NOW = Wait(seconds=0)


@dataclass(frozen=True)
class ActivityResult:
    """What an activity tells the workflow. With no `wait`, its work is done."""

    wait: Wait | None = None
    calls: int = 0
    run_ended: bool = False
    still_running: bool = False
    """The step goes on in its worker, and an ordinary activity is to wait for it."""
