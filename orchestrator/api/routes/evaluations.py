"""Routes that import datasets, and start, read and compare evaluations."""

import asyncio
from typing import Annotated, Self

from fastapi import Query
from fastapi.responses import JSONResponse
from pydantic import Field, model_validator
from sqlalchemy import select

from orchestrator.api import long_poll, routing
from orchestrator.api.long_poll import WaitSeconds
from orchestrator.api.pagination import Listing, filters_in
from orchestrator.api.routes.resources import saved_response
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.domain.errors import Conflict
from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Id, Name, parse_model
from orchestrator.engine.commands import ownership
from orchestrator.infra.db.paging import Paging, page
from orchestrator.infra.resources.change import Change
from orchestrator.releases.evaluations import (
    case_files,
    comparison,
    evaluations,
    past_runs,
    schemas,
)
from orchestrator.releases.evaluations.cases import Case
from orchestrator.releases.evaluations.comparison import Comparison
from orchestrator.releases.evaluations.evaluations import EvaluationRequest
from orchestrator.releases.evaluations.schemas import CaseView, EvaluationView
from orchestrator.releases.evaluations.tables import (
    CaseRun,
    Dataset,
    DatasetSpec,
    Evaluation,
    EvaluationStatus,
    Terms,
)

router = routing.router("evaluations")


class DatasetImport(Terms):
    """A dataset of that name gets the new cases, and keeps the terms that are left out."""

    name: Name
    text: str | None = Field(None, description="JSON Lines or CSV.")
    source: str = Field("text", max_length=1000, description="What errors call it.")
    run_ids: list[Id] | None = Field(None, min_length=1, max_length=200)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.text is None) == (self.run_ids is None):
            raise ValueError("give either `text` or `runIds`")
        return self


class EvaluationQuery(Paging):
    agent_id: str | None = None
    agent_version: int | None = Field(None, ge=1, lt=2**31)
    dataset_id: str | None = None
    status: EvaluationStatus | None = None


@router.post("/datasets/import", status_code=201, response_model=JsonObject)
async def import_dataset(services: ServicesDep, actor: Actor, body: DatasetImport) -> JSONResponse:
    store = services.configuration.stores["datasets"]
    store.require_writer(actor)
    in_file: list[Case] = []
    warnings: list[str] = []
    if body.text is not None:
        in_file, warnings = await asyncio.to_thread(case_files.parse_cases, body.text, body.source)
    terms = body.model_dump(
        by_alias=True, include=Terms.model_fields.keys() & body.model_fields_set
    )
    run_ids = body.run_ids or ()
    large = await past_runs.large_results_of(services.database, services.artifacts, actor, run_ids)

    async def write(change: Change) -> Dataset:
        # Read inside the change, so that an erasure of these runs cannot overlap the import.
        cases = in_file or await past_runs.cases_of(change.tx, actor, run_ids, large)
        fields = terms | {"name": body.name, "cases": cases}
        change.warnings += warnings
        if row := await store.with_key(change, body.name):
            store.require_writer(actor, row)
            if body.run_ids and row.owner_id != actor.id:
                raise Conflict(
                    f"The dataset {body.name!r} belongs to {row.owner_id!r}, who could then read "
                    "these runs. Choose another name.",
                    code="already_exists",
                )
        dataset: Dataset = await (
            store.patch(change, row.id, fields)
            if row
            else store.create(change, parse_model(DatasetSpec, fields))
        )
        return dataset

    return saved_response(store, *await services.configuration.change(actor, write), 201)


@router.post("/evaluations", status_code=201)
async def start_evaluation(
    services: ServicesDep, actor: Actor, body: EvaluationRequest, wait: WaitSeconds = 0
) -> EvaluationView:
    async with services.database.transaction() as tx:
        evaluation = await services.evaluations.start(tx, actor, body)
    return await get_evaluation(services, actor, evaluation.id, wait)


@router.get("/evaluations")
async def list_evaluations(
    services: ServicesDep, actor: Actor, params: Annotated[EvaluationQuery, Query()]
) -> Listing[EvaluationView]:
    """Newest first."""
    query = evaluations.visible_to(actor).filter_by(**filters_in(params))
    async with services.database.reading() as tx:
        found = await page(tx, query, Evaluation.seq, params, newest_first=True)
    return Listing(items=list(map(schemas.view_of, found.items)), next_cursor=found.next_cursor)


@router.get("/evaluations/{id}")
async def get_evaluation(
    services: ServicesDep, actor: Actor, id: str, wait: WaitSeconds = 0
) -> EvaluationView:
    found = await long_poll.wait_until(
        services,
        evaluations.topic(id),
        wait,
        lambda tx: evaluations.get(tx, actor, id),
        lambda evaluation: evaluation.finished_at is not None,
    )
    return schemas.view_of(found)


@router.get("/evaluations/{id}/cases")
async def list_evaluated_cases(
    services: ServicesDep, actor: Actor, id: str, paging: Annotated[Paging, Query()]
) -> Listing[CaseView]:
    async with services.database.reading() as tx:
        await evaluations.get_with_cases(tx, actor, id)
        found = await page(tx, select(CaseRun).filter_by(evaluation_id=id), CaseRun.number, paging)
        return Listing(
            items=await schemas.case_views(tx, found.items), next_cursor=found.next_cursor
        )


@router.get("/evaluations/{id}/comparison")
async def compare_evaluations(
    services: ServicesDep,
    actor: Actor,
    id: str,
    before: Annotated[str, Query(description="An evaluation")],
) -> Comparison:
    async with services.database.reading() as tx:
        earlier, later = [
            await evaluations.get_with_cases(tx, actor, each) for each in (before, id)
        ]
        return await comparison.compare(tx, earlier, later)


@router.post("/evaluations/{id}/cancel")
async def cancel_evaluation(services: ServicesDep, actor: Actor, id: str) -> EvaluationView:
    async with services.database.transaction() as tx:
        return schemas.view_of(await services.evaluations.cancel(tx, actor, id))


@router.get("/agents/{id}/scores")
async def list_scores(services: ServicesDep, actor: Actor, id: str) -> Listing[EvaluationView]:
    """The latest completed evaluation of each version on each dataset, newest version first."""
    async with services.database.reading() as tx:
        agent = await ownership.agent_to_read(tx, actor, id)
        found = await tx.scalars(evaluations.latest_scores(agent))
        return Listing(items=list(map(schemas.view_of, found)), next_cursor=None)
