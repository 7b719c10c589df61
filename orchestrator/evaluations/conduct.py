"""What a run and all beneath it asked of the gateway."""

from sqlalchemy import select

from orchestrator.calls.tables import Call
from orchestrator.db.database import Tx
from orchestrator.evaluations.tables import Conduct
from orchestrator.runs import records
from orchestrator.runs.tables import Run
from orchestrator.tools.tables import APPROVE_STEP


async def of(tx: Tx, run: Run) -> Conduct:
    query = select(Call.tool_name, Call.verdict).join(Run, Run.id == Call.run_id)
    calls = (await tx.execute(query.where(records.within(run)).distinct())).all()
    return Conduct(
        called=sorted({name for name, _ in calls} - {APPROVE_STEP}),
        denied=sorted(name for name, verdict in calls if verdict == "deny"),
        needed_approval=sorted(name for name, verdict in calls if verdict == "ask"),
    )
