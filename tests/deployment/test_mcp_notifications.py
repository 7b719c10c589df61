"""Progress and list changes reach an /mcp client from other processes."""

from tests.support.deployment import Deployment
from tests.support.mcp_callers import bearer, mcp_client, new_agent_key
from tests.support.mcp_requests import RawClient
from tests.support.reporting_server import progress_of, reporting_server
from tests.support.stack import connected


async def test_a_client_hears_from_a_worker_and_from_another_api_process(tmp_path):
    with Deployment(tmp_path) as deployment:
        first, second, _ = map(deployment.start, ("api", "api", "worker"))
        admin = deployment.operator(first)
        key = new_agent_key(admin)
        with (
            connected(second.url, None) as elsewhere,
            RawClient(elsewhere.http, key).listening() as methods,
            reporting_server(admin),
        ):
            assert next(methods) == "notifications/tools/list_changed"
            async with mcp_client(second.url, bearer(key)) as client:
                assert (1, 2, "half") in await progress_of(client, [[1, 2, "half"]])
            admin.delete(f"/api/agents/agent/keys/{key['id']}")
            assert list(methods) == []
