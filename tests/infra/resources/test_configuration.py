"""What every configuration resource shares, and the tools' pinned schemas."""

import json

import pytest
from mcp.server import MCPServer

from tests.support.agents import call, echo_results, say
from tests.support.serving import serve_in_thread
from tests.support.tool_server import TOOLS, ToolServer


@pytest.fixture
def described(tools):
    return {
        "policies": [
            {
                "name": "limit",
                "cedar": 'forbid (principal, action == Action::"pay", resource) '
                'when { context.args.amount.greaterThan(decimal("1.0")) };',
            }
        ],
        "grants": [{"toolId": "pay", "agentId": "My agent", "permissions": ["execute"]}],
        "tools": [{"name": "pay", "mcpEndpoint": "mcp://bank/pay"}],
        "mcpServers": [{"name": "bank", "url": tools.url, "headers": {"X-Key": "secret"}}],
        "agents": [{"name": "My agent"}],
    }


def apply(caller, resources, expect=None, **options):
    return caller.post("/api/apply", {"resources": resources, **options}, expect=expect)


def actions(applied):
    return {(change["resource"], change["id"]): change["action"] for change in applied["changes"]}


def test_applying_creates_in_any_order_and_is_safe_to_repeat(admin, described):
    planned = apply(admin, described, dryRun=True)
    assert admin.items("/api/agents") == []

    assert apply(admin, described) == planned

    assert [change["action"] for change in planned["changes"]] == ["created"] * 5
    assert set(actions(apply(admin, described)).values()) == {"unchanged"}
    described["mcpServers"][0]["headers"]["X-Key"] = "rotated"
    assert actions(apply(admin, described))["mcpServers", "bank"] == "updated"


def test_applying_is_all_or_nothing_and_says_where_it_failed(admin, described):
    described["grants"].append({"toolId": "pay", "agentId": "agnet", "permissions": ["read"]})

    problem = apply(admin, described, expect=422)

    assert problem["place"] == ["resources", "grants", 1]
    assert "agnet" in problem["detail"]
    assert admin.items("/api/agents") == admin.items("/api/tools") == []


def test_applying_deletes_only_when_told_and_only_of_the_kinds_listed(admin, user, described):
    apply(admin, described)

    assert apply(admin, {"policies": [], "users": []})["changes"] == []
    pruned = apply(admin, {"policies": [], "users": []}, prune=True)

    assert actions(pruned) == {("policies", "limit"): "deleted", ("users", "requester"): "deleted"}
    assert len(admin.items("/api/tools")) == 1


def test_headers_reach_their_server_and_are_never_read_back(admin, user, add_agent, tools, mark):
    agent = add_agent(call("echo", {"text": mark}), say("."), headers={"X-Key": "hush-1"})
    admin.patch("/api/mcp-servers/tools", {"headers": {"X-Key": "hush-2"}})
    admin.post("/api/mcp-servers/tools/import", {"agentId": "agent", "requireApproval": False})
    shown = admin.get("/api/agents/agent")
    admin.patch("/api/agents/agent", {"headers": shown["headers"] | {"X-More": "hush-3"}})

    user.run()

    assert (agent.headers[0]["x-key"], agent.headers[0]["x-more"]) == ("hush-1", "hush-3")
    assert tools.calls(text=mark)[0]["headers"]["x-key"] == "hush-2"
    assert "hush" not in json.dumps([shown, admin.get("/api/mcp-servers"), admin.audit()])


def test_each_change_is_audited_and_can_be_found(admin, user, add_agent):
    add_agent(call("pay", {"amount": 1}), echo_results)
    admin.tool("pay")
    admin.delete(f"/api/grants/{admin.grant('pay')['id']}")
    run = user.run()

    changes = admin.audit(type="config:change", actor="admin", limit=2)

    assert [(e["data"]["resource"], e["data"]["action"]) for e in changes[-2:]] == [
        ("grants", "created"),
        ("grants", "deleted"),
    ]
    assert [event["type"] for event in admin.audit(tool="pay")] == ["tool:decision", "tool:result"]
    started = admin.audit(run)[0]["at"]
    assert admin.audit(**{"from": started}) == admin.audit(run)
    assert {event["dimension"] for event in admin.audit(to=started)} == {4}


def test_a_servers_tools_are_listed_across_pages_and_imported_once(admin, add_agent):
    add_agent(say("."))
    names = [tool["name"] for tool in TOOLS]
    assert [tool["name"] for tool in admin.items("/api/mcp-servers/tools/tools")] == names

    for _ in range(2):
        admin.post("/api/mcp-servers/tools/import", {"agentId": "agent"})

    assert [tool["name"] for tool in admin.items("/api/tools", limit=3)] == names
    assert len(admin.items("/api/grants")) == len(names)
    assert "category" not in admin.get("/api/tools/lookup")  # although the server hints at one


def test_a_tool_gets_its_schema_when_its_server_comes(admin, tools):
    assert "unavailable" in admin.tool("pay", "bank")["warnings"][0]

    admin.post("/api/mcp-servers", {"name": "bank", "url": tools.url})

    assert "amount" in admin.get("/api/tools/pay")["inputSchema"]["properties"]


def test_a_pinned_schema_changes_only_when_it_is_accepted(admin):
    other = MCPServer("other")
    other.tool(name="pay")(lambda cents: cents)
    admin.tool("pay")
    with serve_in_thread(other.streamable_http_app()) as url:
        admin.patch("/api/mcp-servers/tools", {"url": f"{url}/mcp"})
        assert "amount" in admin.get("/api/tools/pay")["inputSchema"]["properties"]

        accepted = admin.post("/api/tools/pay/accept-schema")

    assert list(accepted["inputSchema"]["properties"]) == ["cents"]


def test_a_server_that_is_down_is_named(admin):
    with ToolServer() as server:
        admin.patch("/api/mcp-servers/tools", {"url": server.url})

    assert admin.get("/api/mcp-servers/tools/tools", expect=424)["code"] == "server_unreachable"


@pytest.mark.parametrize(
    ("path", "body", "status", "named"),
    [
        ("/api/agents", {"name": "a", "agUiURL": "http://x"}, 422, "agUiURL"),
        ("/api/agents", {"name": "a", "agUiUrl": "localhost:8000"}, 422, "full address"),
        ("/api/agents", {"name": "a", "agUiUrl": "http://u:p@x"}, 422, "password"),
        ("/api/agents", {"name": "a", "headers": {"X": "a\r\nY: b"}}, 422, "headers.X"),
        ("/api/agents", {"name": "a\0"}, 422, "name"),
        ("/api/agents", [], 422, "body"),
        ("/api/mcp-servers", {"name": "tools", "url": "http://x"}, 409, "already"),
        ("/api/mcp-servers", {"name": "s", "url": "http://x", "command": "sh"}, 422, "command"),
        ("/api/tools", {"name": "t", "mcpEndpoint": "tools/pay"}, 422, "mcp://SERVER/TOOL"),
        (
            "/api/tools",
            {"name": "t", "mcpEndpoint": "mcp://s/t", "inputSchema": {"$ref": "file:///none"}},
            422,
            "inputSchema",
        ),
        ("/api/approval-policies", {"name": "p", "approvers": {}}, 422, "Nobody could"),
        ("/api/runs", {"agentId": "none", "input": "x"}, 404, "no agent"),
        ("/api/runs", {"agentId": "none", "input": "x" * 2_000_001}, 422, "2000000"),
        ("/api/runs/%00/cancel", None, 422, "NUL"),
        ("/api/nothing", None, 404, "openapi.json"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_names_its_cause(admin, path, body, status, named):
    assert named in admin.post(path, body, expect=status)["detail"]


@pytest.mark.parametrize(
    ("content", "status"),
    [(b"{", 422), (b"\xff", 422), (b"[" * 100_000, 422), (b" " * 17_000_000, 413)],
    ids=["cut", "binary", "deep", "large"],
)
def test_a_body_that_is_not_usable_json_is_refused(admin, content, status):
    response = admin.http.post("/api/agents", content=content, headers=admin.headers)

    assert response.status_code == status
    assert response.headers["content-type"] == "application/problem+json"


def test_a_change_from_one_to_true_is_saved(admin):
    admin.post("/api/agents", {"id": "helper", "name": "Helper", "config": {"strict": 1}})
    admin.patch("/api/agents/helper", {"config": {"strict": True}})

    assert admin.get("/api/agents/helper")["config"]["strict"] is True


def test_nul_in_a_tools_definition_is_kept(admin):
    assert admin.tool("pay", description="a\0b")["description"] == "a\0b"


def test_the_audit_trail_keeps_no_query_of_an_address_and_no_free_form_config(admin):
    admin.post(
        "/api/agents", {"name": "a", "agUiUrl": "http://x/?key=hush", "config": {"k": "hush"}}
    )

    assert admin.audit()[-1]["data"]["spec"]["agUiUrl"] == "http://x/"
    assert "hush" not in json.dumps(admin.audit())


def test_grants_that_go_with_their_tool_are_audited(admin, described):
    apply(admin, described | {"policies": []})

    admin.delete("/api/tools/pay")

    last = [(e["data"]["resource"], e["data"]["action"]) for e in admin.audit()[-2:]]
    assert last == [("grants", "deleted"), ("tools", "deleted")]


def test_tool_names_are_unique_once_normalised(admin):
    created = admin.post("/api/tools", {"name": "Log Parser", "mcpEndpoint": "mcp://tools/echo"})

    assert created["callableName"] == "Log_Parser"
    admin.post("/api/tools", {"name": "Log.Parser", "mcpEndpoint": "mcp://tools/pay"}, expect=409)
