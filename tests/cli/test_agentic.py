import re
from pathlib import Path

import httpx
import pytest

from agentic_sdk import (
    AgenticAgent,
    SkillDefinition,
    ToolDefinition,
    ToolRequirement,
    create_server,
    done,
)
from agentic_sdk.cli.ports import ReservedPort
from tests.cli.shell import Agentic
from tests.support.serving import serve_in_thread
from tests.test_docs import examples


class Clerk(AgenticAgent):
    name = "clerk"
    capabilities = ["filing"]
    required_tools = [ToolRequirement(tool_id="pay", conditions={"requireApproval": True})]
    new_tools = [ToolDefinition(name="Log Reader", mcp_endpoint="mcp://later/read")]
    new_skills = [SkillDefinition(name="tone", instructions="Be brief.")]

    async def on_turn(self, request):
        return done(request.skills[0].instructions)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def clerk():
    with serve_in_thread(create_server(agent := Clerk())) as url:
        Path("agentic.yaml").write_text(f"\ufeffurl: {url}\r\n")
        yield agent


def test_the_manual_leads_to_an_approved_call(admin, shell, monkeypatch):
    shown = examples("docs/how-to/agentic.md", "console")[0]
    agentic = Agentic.of(admin)
    agentic.paste(re.search(r"agentic init .*", shown)[0])
    monkeypatch.chdir("helper")
    settings = Path("agentic.yaml").read_text()
    ports = {"8000": ReservedPort(), "8001": ReservedPort()}
    Path("agentic.yaml").write_text(re.sub("800[01]", lambda m: str(ports[m[0]].number), settings))

    with agentic.start("dev", terminal=False) as dev:
        dev.until(r"(?s)(Uvicorn running.*){2}")
        assert agentic("test").count("passed") == 5
        assert "4 created." in agentic("register")
        assert "4 unchanged." in agentic("register")
        with agentic.start("logs", "--follow", terminal=False) as logs:
            run = admin.run("Buy milk", agent="helper")
            logs.until("wait tool_approval pending")
            shell("surfaces", "approve", admin.pending(run)[0]["id"])
            logs.until("invoke_agent helper completed")
        assert admin.ended(run)["output"] == "Added the task: Buy milk"
        assert "helper_add_task, needs approval" in agentic("status")

        Path("agent.py").write_text(Path("agent.py").read_text().replace("Adds what", "Notes what"))
        dev.until(r"(?s)(Uvicorn running.*){4}")
        assert "1 updated" in agentic("register")
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"http://127.0.0.1:{ports['8000'].number}/health", trust_env=False)


def test_a_developer_gains_nothing_by_editing_the_card(admin, clerk):
    admin.tool("pay")
    agentic = Agentic.of(developer := admin.user("author", "developer"))

    routes = re.findall(r"POST (\S+)", agentic("register"))
    assert [grant["status"] for grant in admin.items("/api/grants")] == ["requested"] * 2
    for route in routes:
        admin.post(route)
    assert "6 unchanged." in agentic("register")
    assert developer.run(agent="clerk")["output"] == "Be brief."
    assert admin.user("anyone").get("/api/agents/clerk")["config"] == {"capabilities": ["filing"]}

    clerk.required_tools = [ToolRequirement(tool_id="pay", conditions={})]
    assert "grants/clerk.pay waits for an administrator" in agentic("register")
    assert admin.get("/api/grants/clerk.pay")["conditions"]["requireApproval"]
    clerk.required_tools = []
    assert "does not list grants/clerk.pay" in agentic("register")


def test_a_card_that_cannot_be_met_changes_nothing(admin, clerk):
    agentic = Agentic.of(admin)
    assert "There is no tool 'pay'" in agentic("register", expect=1)

    admin.tool("pay")
    clerk.new_tools = [ToolDefinition(name="pay", mcp_endpoint="mcp://later/pay")]
    assert "already stands for mcp://tools/pay" in agentic("register", expect=1)
    assert admin.items("/api/agents") == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"Port: 1", "`Port` is not a known key"),
        (b"port: many", "`port`: Input should be a valid integer"),
        (b"mcpServers:\n\t- x", "agentic.yaml:2: This is not valid YAML: indent with spaces"),
        (b"- entry", "It must hold keys"),
        (b"name: caf\xe9", "UTF-8"),
    ],
)
def test_a_faulty_project_file_is_explained(content, cause):
    Path("agentic.yaml").write_bytes(content)

    assert cause in Agentic()("test", expect=1)


def test_two_copies_of_the_sdk_are_warned_of(tmp_path, monkeypatch):
    for name in ("agentic_hub_sdk", "agentic_orchestrator"):
        (tmp_path / f"{name}-0.1.0.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)

    assert "both installed" in Agentic()("test", expect=1)
