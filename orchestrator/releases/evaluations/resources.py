"""The dataset resource, which holds evaluation cases."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, true

from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import JsonObject, digest
from orchestrator.domain.principals import Principal, Role
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import Resource
from orchestrator.releases.evaluations.tables import Dataset, DatasetSpec


def readable_by(reader: Principal) -> ColumnElement[bool]:
    """Access is restricted because a dataset may contain users' messages."""
    return true() if reader.can_read_all else Dataset.owner_id == reader.id


class Datasets(Resource[DatasetSpec, Dataset]):
    name = "datasets"
    noun = "dataset"
    spec = DatasetSpec
    table = Dataset
    readers = (Role.DEVELOPER, Role.AUDITOR)
    also_write = (Role.DEVELOPER,)
    affects_decisions = False

    def visible_to(self, reader: Principal) -> ColumnElement[bool]:
        return readable_by(reader)

    async def resolve(self, change: Change, spec: DatasetSpec) -> DatasetSpec:
        """Validates the cases. A case without an id gets its number as its id."""
        cases, ids = [], set()
        for number, case in enumerate(spec.cases):
            id = case.id or str(number + 1)
            if id in ids:
                raise Invalid(f"Two cases have the id {id!r}. Change one.", place=["cases", number])
            is_matched = spec.match == "judge" and case.expected is not None
            if (case.judge or spec.expect.judge or is_matched) and not spec.judge_model:
                message = f"The case {id!r} is to be judged by a model. Name one in `judgeModel`."
                raise Invalid(message, place=["cases", number])
            ids.add(id)
            cases.append(case.model_copy(update={"id": id}))
        return spec.model_copy(update={"cases": cases})

    def require_right_to_credentials(
        self, actor: Principal, spec: DatasetSpec, changed: Collection[str]
    ) -> None:
        if "judge_model" in changed and spec.judge_model and spec.judge_model.base_url:
            actor.require(to="choose where a model's key is sent, as `judgeModel.baseUrl` would,")

    def audited(self, row: Dataset) -> JsonObject:
        return {"name": row.key, "cases": len(row.spec.cases), "digest": digest(row.spec.dump())}
