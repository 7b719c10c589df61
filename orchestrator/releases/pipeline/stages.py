"""The input and the result of a release stage."""

from dataclasses import dataclass
from typing import Literal

from orchestrator.registry.agents.tables import Agent, AgentVersion
from orchestrator.releases.pipeline.tables import Release


@dataclass(frozen=True)
class StageInput:
    release: Release
    agent: Agent
    candidate: AgentVersion


@dataclass(frozen=True)
class StageResult:
    status: Literal["running", "passed", "failed", "skipped"]
    detail: str
    evaluation_ids: tuple[str, ...] = ()
    run_id: str | None = None
    poll_seconds: float | None = None
    """The seconds until the next check, for a stage that nothing else will wake."""


def running(detail: str, *evaluation_ids: str) -> StageResult:
    return StageResult("running", detail, evaluation_ids)


def passed(detail: str, *evaluation_ids: str) -> StageResult:
    return StageResult("passed", detail, evaluation_ids)


def failed(detail: str, *evaluation_ids: str) -> StageResult:
    return StageResult("failed", detail, evaluation_ids)


def skipped(detail: str) -> StageResult:
    return StageResult("skipped", detail)
