"""Builds cases from past runs, using their input, tool results and reply."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from sqlalchemy import select

from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.messages import Message
from orchestrator.domain.model import parse_model
from orchestrator.domain.principals import Principal
from orchestrator.domain.runs import Protocol, RunStatus
from orchestrator.engine.artifacts.service import Artifacts
from orchestrator.engine.calls import large_results
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.tables import Part, Run, RunRetention, TranscriptEntry
from orchestrator.engine.surfaces.tables import Choice, Kind, Surface
from orchestrator.infra.db.database import Database, Tx
from orchestrator.registry.manifests.values import from_text
from orchestrator.registry.tools.built_in import BUILT_IN
from orchestrator.releases.evaluations import scorers
from orchestrator.releases.evaluations.cases import Case

Key: TypeAlias = tuple[str, str]
"""The ids of a run and of a message."""


async def large_results_of(
    database: Database, artifacts: Artifacts, reader: Principal, run_ids: Sequence[str]
) -> dict[Key, Message]:
    """Reads the results that are kept as artifacts, which no transaction should wait for."""
    whole = {}
    for id in dict.fromkeys(run_ids):
        async with database.reading() as tx:
            run = await queries.get(tx, reader, id)
            latest = await _latest_results(tx, run)
        for message in filter(large_results.lacks_text, latest.values()):
            whole[id, message.id] = await large_results.restore(artifacts, run.origin, message)
    return whole


async def cases_of(
    tx: Tx, reader: Principal, run_ids: Sequence[str], large: Mapping[Key, Message]
) -> list[Case]:
    ids = dict.fromkeys(run_ids)
    return [await _case_of(tx, await queries.get(tx, reader, id), large) for id in ids]


async def _case_of(tx: Tx, run: Run, large: Mapping[Key, Message]) -> Case:
    if run.status is not RunStatus.COMPLETED or run.protocol is Protocol.CALL or not run.input:
        raise Invalid(f"The run {run.id} is no completed turn, or was erased. Leave it out.")
    if run.retried:
        raise Invalid(f"The run {run.id} is a retry, so it holds part of a turn. Leave it out.")
    tree = select(Run.id).where(queries.in_subtree(run))
    if await tx.scalar(tree.where(Run.expiry.has(RunRetention.policy.is_not(None))).limit(1)):
        raise Invalid(f"A dataset would outlast the `retention` of the run {run.id}. Leave it out.")
    asked = select(Surface).where(Surface.run_id.in_(tree)).order_by(Surface.seq)
    surfaces = list(await tx.scalars(asked))
    conduct = await scorers.conduct_of(tx, run)
    is_json = run.assignment is not None and run.assignment.input_is_json
    body = {
        "id": run.id,
        "fromRun": run.id,
        "input": from_text(run.input, is_json) if isinstance(run.input, str) else run.input,
        "expected": from_text(run.output or "", run.output_is_json),
        "toolsCalled": [name for name in conduct.called if name not in conduct.denied] or None,
        "toolResults": await _results(tx, run, large),
        "approve": not any(surface.choice is Choice.REJECTED for surface in surfaces),
        "answers": [
            surface.response["action"].get("context", {})
            for surface in surfaces
            if surface.kind is Kind.AGENT and surface.response
        ],
    }
    return parse_model(Case, body)


async def _results(tx: Tx, run: Run, large: Mapping[Key, Message]) -> JsonObject:
    results: dict[str, Json] = {}
    for name, stored in (await _latest_results(tx, run)).items():
        message = large.get((run.id, stored.id), stored)
        if large_results.lacks_text(message):
            raise Invalid(f"The run {run.id} has only just ended. Import it again.")
        results[name] = (
            {"error": message.error.partition(": ")[2]} if message.error else message.text
        )
    return results


async def _latest_results(tx: Tx, run: Run) -> dict[str, Message]:
    """Returns the last result of each tool."""
    entry = TranscriptEntry
    query = (
        select(Call.tool_name, entry.message)
        .join(Run, Run.id == Call.run_id)
        .join(entry, entry.run_id == Call.run_id)
        .where(queries.in_subtree(run), Call.attempt > 0, Call.tool_name.not_in(BUILT_IN))
        .where(entry.segment == Call.segment, entry.position == Call.position)
        .where(entry.part == Part.RESULTS)
        .order_by(Call.created_at)
    )
    return dict((await tx.execute(query)).tuples().all())
