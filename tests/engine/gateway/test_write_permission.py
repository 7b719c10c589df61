"""A tool that may write never runs unasked unless an administrator said that it could."""

import pytest

from tests.support.agents import call, echo_results

IMPORT = "/api/mcp-servers/tools/import"


def verdict(admin, tool, arguments, **more):
    body = {"agentId": "agent", "tool": tool, "arguments": arguments, **more}
    return admin.post("/api/decisions/explain", body)["verdict"]


def test_the_category_decides_what_a_grant_without_write_allows(admin, add_agent):
    add_agent()
    admin.tool("pay")
    grant = admin.grant("pay", permissions=["read", "execute"])

    def verdicts():
        found = {}
        for category in (None, "destructive", "write", "read-only"):
            admin.patch("/api/tools/pay", {"category": category})
            found[category] = verdict(admin, "pay", {"amount": 1})
        return found

    assert verdicts() == {None: "ask", "destructive": "ask", "write": "deny", "read-only": "allow"}
    admin.patch(f"/api/grants/{grant['id']}", {"permissions": ["execute", "write"]})
    assert set(verdicts().values()) == {"allow"}


def test_delegation_does_not_lend_the_write_permission(admin, add_agent):
    add_agent()
    add_agent(name="caller")
    admin.post("/api/agents/caller/delegates", {"agentId": "agent"})
    admin.tool("pay")
    admin.grant("pay")
    admin.grant("pay", "caller", permissions=["read", "execute"])

    assert verdict(admin, "pay", {"amount": 1}, delegatedBy=["caller"]) == "ask"


@pytest.mark.parametrize("conditions", [{}, {"requireApproval": True}])
def test_a_call_without_write_is_asked_once(admin, user, add_agent, tools, mark, conditions):
    add_agent(call("pay", {"amount": 5, "to": mark}), echo_results)
    admin.tool("pay")
    admin.grant("pay", permissions=["read", "execute"], **conditions)

    (card,) = user.pending(run := user.run())
    assert (len(card["reasons"]), tools.calls(to=mark)) == (1, [])
    user.approve(card)

    assert user.wait(run)["output"] == "paid 5"
    assert len(admin.items("/api/surfaces")) == 1


def test_a_waiting_approval_also_covers_the_lack_of_write(admin, user, add_agent, mark):
    """As after an upgrade: the card was opened for another reason, before this rule applied."""
    add_agent(call("pay", {"amount": 5, "to": mark}), echo_results)
    admin.tool("pay", riskLevel="high")
    grant = admin.grant("pay")
    (card,) = user.pending(run := user.run())

    admin.patch(f"/api/grants/{grant['id']}", {"permissions": ["read", "execute"]})
    user.approve(card)

    assert user.wait(run)["output"] == "paid 5"


@pytest.mark.parametrize(
    ("options", "pay", "lookup"),
    [
        ({}, "ask", "allow"),
        ({"requireApproval": False}, "allow", "allow"),
        ({"tools": ["pay", "lookup"]}, "allow", "allow"),
        ({"tools": ["pay", "lookup"], "requireApproval": True}, "ask", "ask"),
    ],
)
def test_importing_a_whole_server_asks_about_its_writes(admin, add_agent, options, pay, lookup):
    add_agent()

    admin.post(IMPORT, {"agentId": "agent", **options})

    assert verdict(admin, "pay", {"amount": 1}) == pay
    assert verdict(admin, "lookup", {"id": "7"}) == lookup


def test_an_administrators_category_outranks_the_servers_hint(admin, add_agent):
    add_agent()
    admin.tool("lookup", category="write")
    admin.tool("echo", category="read-only")

    admin.post(IMPORT, {"agentId": "agent"})

    assert verdict(admin, "lookup", {"id": "7"}) == "ask"
    assert verdict(admin, "echo", {"text": "x"}) == "allow"


def test_importing_again_changes_a_grant_only_when_told_to(admin, add_agent):
    add_agent()
    admin.tool("pay")
    limit = {"calls": 2, "perSeconds": 60}
    grant = admin.grant("pay", rateLimit=limit)

    admin.post(IMPORT, {"agentId": "agent"})
    assert verdict(admin, "pay", {"amount": 1}) == "allow"
    admin.post(IMPORT, {"agentId": "agent", "requireApproval": True})

    assert verdict(admin, "pay", {"amount": 1}) == "ask"
    assert admin.get(f"/api/grants/{grant['id']}")["conditions"]["rateLimit"] == limit
    assert "agentId" in admin.post(IMPORT, {"requireApproval": True}, expect=422)["detail"]
