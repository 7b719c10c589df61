"""The workflows that take a release through its stages and run an evaluation."""

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from orchestrator.domain import temporal as names
    from orchestrator.domain.temporal import ReleaseStage, StageKey

from workflows.activity_loop import ActivityLoop


@workflow.defn(name=names.RELEASE_WORKFLOW)
class ReleaseWorkflow:
    def __init__(self) -> None:
        self._loop = ActivityLoop()

    @workflow.run
    async def run(self, release_id: str) -> None:
        for stage in ReleaseStage:
            key = StageKey(release_id, stage)
            result = await self._loop.until_done_or_continue_as_new(
                names.ADVANCE_RELEASE, key, release_id
            )
            if result.run_ended:
                return

    @workflow.signal(name=names.RUN_CONTROL)
    def wake(self) -> None:
        self._loop.control_signals += 1


@workflow.defn(name=names.EVALUATION_WORKFLOW)
class EvaluationWorkflow:
    def __init__(self) -> None:
        self._loop = ActivityLoop()

    @workflow.run
    async def run(self, evaluation_id: str) -> None:
        await self._loop.until_done_or_continue_as_new(
            names.ADVANCE_EVALUATION, evaluation_id, evaluation_id
        )

    @workflow.signal(name=names.RUN_CONTROL)
    def wake(self) -> None:
        self._loop.control_signals += 1
