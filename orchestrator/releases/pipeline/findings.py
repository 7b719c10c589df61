"""What each stage is given, and what it finds."""

from dataclasses import dataclass
from typing import Literal

from orchestrator.registry.agents.tables import Agent, AgentVersion
from orchestrator.releases.pipeline.tables import Release


@dataclass(frozen=True)
class Subject:
    release: Release
    agent: Agent
    candidate: AgentVersion


@dataclass(frozen=True)
class Finding:
    status: Literal["running", "passed", "failed", "skipped"]
    detail: str
    evaluation_ids: tuple[str, ...] = ()
    run_id: str | None = None
    look_again_in: float | None = None
    """Seconds, where nothing will wake the workflow."""


def running(detail: str, *evaluation_ids: str) -> Finding:
    return Finding("running", detail, evaluation_ids)


def passed(detail: str, *evaluation_ids: str) -> Finding:
    return Finding("passed", detail, evaluation_ids)


def failed(detail: str, *evaluation_ids: str) -> Finding:
    return Finding("failed", detail, evaluation_ids)


def skipped(detail: str) -> Finding:
    return Finding("skipped", detail)
