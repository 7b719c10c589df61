"""The Python SDK's side of sdk/fixtures. The TypeScript SDK's is its test/fixtures.ts."""

import asyncio
import json
import re
from contextlib import suppress

import httpx
import pytest

from agentic_sdk import (
    AgenticAgent,
    SkillDefinition,
    ToolDefinition,
    ToolRequirement,
    create_server,
)
from agentic_sdk.wire import to_wire
from tests.support.paths import ROOT

CASES = json.loads((ROOT / "sdk/fixtures/wire.json").read_text("utf-8"))


def comparable(value):
    if isinstance(value, dict):
        kept = value.keys() - {"timestamp", "continuation"}
        return {
            key: comparable(value[key]) for key in value if key in kept and value[key] is not None
        }
    if isinstance(value, list):
        return [comparable(each) for each in value]
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError):
            return comparable(json.loads(value))
    return re.sub("[0-9a-f]{32}", "ID", value) if isinstance(value, str) else value


async def replay(case):
    seen, returns, declares = [], iter(case.get("returns", [])), case.get("declares", {})

    class Scripted(AgenticAgent):
        name = "scripted"
        required_tools = [ToolRequirement(**it) for it in declares.get("requiredTools", [])]
        new_tools = [ToolDefinition(**it) for it in declares.get("newTools", [])]
        new_skills = [SkillDefinition(**it) for it in declares.get("newSkills", [])]

        async def on_turn(self, request):
            said = [[message.role, message.content] for message in request.messages]
            shown = ("turnNumber", "toolResults", "context", "tools", "skills", "sessionId")
            seen.append({"messages": said} | {key: to_wire(request)[key] for key in shown})
            return next(returns)

    transport = httpx.ASGITransport(create_server(Scripted()))
    async with httpx.AsyncClient(transport=transport, base_url="http://agent") as http:
        method = "POST" if "body" in case else "GET"
        response = await http.request(
            method, case["path"], json=case.get("body"), headers=case.get("headers")
        )
    events = [json.loads(data) for data in re.findall("^data: (.*)", response.text, re.M)]
    return comparable({"sees": seen, "answer": events or response.json()})


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_the_wire_is_as_written(case):
    assert asyncio.run(replay(case)) == {"sees": case["sees"], "answer": case["answer"]}
