"""Client methods for datasets and evaluations."""

from collections.abc import Sequence
from typing import cast

from agentic_sdk.client.connection import Connection, path_segment, without_none
from agentic_sdk.results import Comparison, Dataset, EvaluatedCase, Evaluation, JsonObject


class Evaluations(Connection):
    async def import_dataset(
        self,
        name: str,
        *,
        text: str | None = None,
        source: str | None = None,
        run_ids: Sequence[str] | None = None,
        terms: JsonObject | None = None,
    ) -> Dataset:
        """Imports a dataset from CSV or JSON Lines `text`, or from completed runs.

        Errors refer to the text as `source`. An existing dataset of that name gets the new cases,
        and keeps any `terms` that are omitted.
        """
        runs = None if run_ids is None else list(run_ids)
        body = without_none({"name": name, "text": text, "source": source, "runIds": runs})
        return cast(Dataset, await self.post("/api/datasets/import", (terms or {}) | body))

    async def start_evaluation(
        self, agent_id: str, dataset_id: str, *, version: int | None = None
    ) -> Evaluation:
        body = {"agentId": agent_id, "datasetId": dataset_id, "version": version}
        return cast(Evaluation, await self.post("/api/evaluations", body))

    async def get_evaluation(self, evaluation_id: str, *, wait: float = 0) -> Evaluation:
        """Returns the evaluation, after waiting up to `wait` seconds for it to end."""
        return cast(Evaluation, await self.get(_path(evaluation_id), params={"wait": wait}))

    async def cancel_evaluation(self, evaluation_id: str) -> Evaluation:
        return cast(Evaluation, await self.post(f"{_path(evaluation_id)}/cancel"))

    async def list_evaluated_cases(self, evaluation_id: str) -> list[EvaluatedCase]:
        return await self._list(f"{_path(evaluation_id)}/cases", {}, None)

    async def compare_evaluations(self, before_id: str, after_id: str) -> Comparison:
        path = f"{_path(after_id)}/comparison"
        return cast(Comparison, await self.get(path, params={"before": before_id}))

    async def list_scores(self, agent_id: str) -> list[Evaluation]:
        """Returns the latest evaluation of each version on each dataset, newest version first."""
        return await self._list(f"/api/agents/{path_segment(agent_id)}/scores", {}, None)


def _path(evaluation_id: str) -> str:
    return f"/api/evaluations/{path_segment(evaluation_id)}"
