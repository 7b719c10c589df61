from orchestrator.domain.clock import now
from orchestrator.governance.limits.circuits import OPENS_AFTER_CALLS, CircuitBreakers
from orchestrator.governance.limits.tables import Circuit
from orchestrator.infra.db.database import Database
from orchestrator.registry.tools.tables import Tool
from orchestrator_cli.embedded.postgres import Postgres


async def test_a_worker_learns_of_a_circuit_that_another_has_opened(serve, mark):
    database = Database(Postgres(serve.data_dir).url_while_another_runs_it())
    breakers, tool = CircuitBreakers(database), Tool(tenant_id=mark, id="a")
    try:
        async with database.transaction() as tx:
            opened = {"failures": OPENS_AFTER_CALLS, "tried_at": now().replace(year=9000)}
            tx.add(Circuit(tenant_id=mark, server="tool/a", **opened))

        await breakers.refresh()

        async with database.transaction() as tx:
            assert not await breakers.allows_call(tx, tool)
    finally:
        await database.close()
