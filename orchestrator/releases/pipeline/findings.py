"""The input and the result of a release stage."""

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
    """The seconds until the next check, for a stage that nothing else will wake."""


def running(detail: str, *evaluation_ids: str) -> Finding:
    return Finding("running", detail, evaluation_ids)


def passed(detail: str, *evaluation_ids: str) -> Finding:
    return Finding("passed", detail, evaluation_ids)


def failed(detail: str, *evaluation_ids: str) -> Finding:
    return Finding("failed", detail, evaluation_ids)


def skipped(detail: str) -> Finding:
    return Finding("skipped", detail)
