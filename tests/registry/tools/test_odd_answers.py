"""A write that ran is a success to its caller, whatever shape its answer has."""

from tests.registry.tools.test_odd_servers import IMPORT, UNASKED, tool
from tests.support.mcp_callers import bearer, mcp_client
from tests.support.scripted_tools import serving_bank

ANSWERS = [
    {"type": "receipt", "id": "R-7"},
    {"content": [{"type": "json", "json": {"id": "R-7"}}]},
    {"content": [{"type": "text", "text": {"id": "R-7"}}]},
    {"content": [{"type": "text", "content": "R-7"}]},
    {"content": [{"type": ["text"], "text": "R-7"}]},
    {"content": [{"type": "text", "text": "R-7", "annotations": {"priority": 5}}]},
    {"content": [{"type": "image", "url": "R-7"}]},
    {"content": [{"type": "resource", "resource": "R-7"}]},
    {"content": [], "structuredContent": ["R-7"]},
    {"content": [], "toolResult": "R-7"},
    {"content": "R-7", "isError": "0"},
]


async def test_the_caller_gets_what_the_tool_said(admin):
    admin.post("/api/agents", {"name": "agent", "riskClassification": "autonomous"})
    key = admin.post("/api/agents/agent/keys", {})
    lost = []
    with serving_bank(admin) as bank:
        bank.tools = [tool("pay")]
        admin.post(IMPORT, UNASKED)
        async with mcp_client(admin.url, bearer(key), "legacy") as client:
            for number, answer in enumerate(ANSWERS):
                bank.answers = [{"result": answer}]
                result = await client.call_tool("pay", {"number": number})
                if result.is_error or "R-7" not in result.model_dump_json():
                    lost.append(answer)
    assert lost == []
