"""Summarises the tool calls that a run and its descendants requested."""

from sqlalchemy import select

from orchestrator.engine.calls.tables import Call
from orchestrator.engine.runs import records
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Tx
from orchestrator.registry.tools.tables import APPROVE_STEP
from orchestrator.releases.evaluations.tables import Conduct


async def of(tx: Tx, run: Run) -> Conduct:
    query = select(Call.tool_name, Call.verdict).join(Run, Run.id == Call.run_id)
    calls = (await tx.execute(query.where(records.within(run)).distinct())).all()
    return Conduct(
        called=sorted({name for name, _ in calls} - {APPROVE_STEP}),
        denied=sorted(name for name, verdict in calls if verdict == "deny"),
        needed_approval=sorted(name for name, verdict in calls if verdict == "ask"),
    )
