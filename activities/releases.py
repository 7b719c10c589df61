"""The activities of the release and evaluation workflows."""

from temporalio import activity

from orchestrator.domain import temporal as names
from orchestrator.domain.temporal import ActivityResult, StageKey
from orchestrator.releases.evaluations.runner import EvaluationRunner
from orchestrator.releases.pipeline.runner import PipelineRunner


class ReleaseActivities:
    def __init__(self, pipeline: PipelineRunner, evaluations: EvaluationRunner):
        self._pipeline = pipeline
        self._evaluations = evaluations

    @activity.defn(name=names.ADVANCE_RELEASE)
    async def advance_release(self, key: StageKey) -> ActivityResult:
        return await self._pipeline.advance(key)

    @activity.defn(name=names.ADVANCE_EVALUATION)
    async def advance_evaluation(self, evaluation_id: str) -> ActivityResult:
        return await self._evaluations.advance(evaluation_id)
