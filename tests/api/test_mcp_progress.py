"""A tool's own progress reaches the /mcp client that asked for it."""

import pytest

from tests.support.mcp_callers import GENERATIONS, bearer, mcp_client, new_agent_key
from tests.support.reporting_server import progress_of, reporting_server
from tests.support.typescript_mcp_client import typescript_client


@pytest.fixture
def key(admin):
    return new_agent_key(admin)


@pytest.fixture
def asked(admin, key):
    with reporting_server(admin) as asked:
        yield asked


@pytest.mark.parametrize("mode", GENERATIONS)
async def test_progress_increases_and_holds_no_secret(admin, key, asked, mode):
    reports = [[1, 4, "one"], [3, 4, "using KEY"], [2, 4, "back"], [4, 4, "x" * 490 + " KEY"]]

    async with mcp_client(admin.url, bearer(key), mode) as client:
        seen = await progress_of(client, reports)
        await client.call_tool("work", {"reports": reports})

    assert {(1, 4, "one"), (3, 4, "using [redacted]"), (4, 4, "x" * 490 + " [redacted")} < set(seen)
    assert "back" in [message for _, _, message in seen]
    assert asked == [True, False]


async def test_a_flood_is_thinned_out_and_ends_with_its_last_report(admin, key, asked):
    async with mcp_client(admin.url, bearer(key)) as client:
        seen = await progress_of(client, [[n, 1000, "row"] for n in range(1, 1001)])

    assert len(seen) < 250
    assert seen[-1] == (pytest.approx(1000), pytest.approx(1000), "row")


def test_only_figures_pass_where_a_guardrail_reads_results(admin, key, asked):
    rule = {"name": "plans", "detector": "patterns", "patterns": ["merger"], "stages": ["results"]}
    admin.post("/api/guardrails", rule)

    with typescript_client(admin.url, key) as client:
        result = client.call("work", {"reports": [[1, 2, "reading about the merger"]]})

    assert {"progress": 1, "total": 2, "message": "Working."} in result["progress"]
    assert "merger" not in str(result)
