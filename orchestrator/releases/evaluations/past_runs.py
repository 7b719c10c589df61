"""Builds cases from past runs, using their input, tool results and reply."""

from collections.abc import Sequence

from sqlalchemy import select

from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.model import parse_model
from orchestrator.domain.principals import Principal
from orchestrator.domain.runs import Protocol, RunStatus
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.tables import Part, Run, RunRetention, TranscriptEntry
from orchestrator.engine.surfaces.tables import Choice, Kind, Surface
from orchestrator.infra.db.database import Tx
from orchestrator.registry.manifests.values import from_text
from orchestrator.registry.tools.built_in import BUILT_IN
from orchestrator.releases.evaluations import scorers
from orchestrator.releases.evaluations.cases import Case


async def cases_of(tx: Tx, reader: Principal, run_ids: Sequence[str]) -> list[Case]:
    return [await _case_of(tx, await queries.get(tx, reader, id)) for id in dict.fromkeys(run_ids)]


async def _case_of(tx: Tx, run: Run) -> Case:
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
        "toolResults": await _results(tx, run),
        "approve": not any(surface.choice is Choice.REJECTED for surface in surfaces),
        "answers": [
            surface.response["action"].get("context", {})
            for surface in surfaces
            if surface.kind is Kind.AGENT and surface.response
        ],
    }
    return parse_model(Case, body)


async def _results(tx: Tx, run: Run) -> JsonObject:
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
    results: dict[str, Json] = {}
    for name, message in await tx.execute(query):
        results[name] = (
            {"error": message.error.partition(": ")[2]} if message.error else message.text
        )
    return results
