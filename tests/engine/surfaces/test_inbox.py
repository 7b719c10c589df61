"""The inbox holds exactly what its reader could answer."""

from tests.support.agents import calls, echo_results


def inbox(person, **params):
    return [entry["toolName"] for entry in person.items("/api/inbox", limit=1, **params)]


def test_the_inbox_holds_what_is_yours_to_answer_most_urgent_first(admin, user, add_agent):
    admin.patch("/api/users/requester", {"groups": ["team"]})
    colleague, stranger = admin.user("colleague", groups=["team"]), admin.user("stranger")
    add_agent(
        calls(("echo", {"text": "x" * 500}), ("pay", {"amount": 1}), ("lookup", {"id": "1"})),
        echo_results,
    )
    policies = {
        "pay": {"expiresInSeconds": 600, "quorum": 1},
        "lookup": {"expiresInSeconds": 900, "quorum": 2, "excludeRequester": False},
    }
    for name, rules in policies.items():
        admin.post(
            "/api/approval-policies", {"name": name, "approvers": {"groups": ["team"]}} | rules
        )
        admin.tool(name)
        admin.grant(name, approvalPolicy=name)
    admin.tool("echo")
    admin.grant("echo", requireApproval=True)
    with user.follow(run := user.run()) as events:
        opened = (event for event in events if event["type"] == "ACTIVITY_SNAPSHOT")
        for _ in range(3):
            next(opened)
    newcomer = admin.user("newcomer", groups=["team"])
    surfaces = {surface["toolCall"]["name"]: surface for surface in user.pending(run)}

    for person, expected in (
        (user, ["lookup", "echo"]),
        (colleague, ["pay", "lookup"]),
        (admin, ["echo"]),
        (newcomer, []),
    ):
        assert inbox(person) == expected
        assert person.get("/api/inbox/count") == {"count": len(expected)}
        for name, surface in surfaces.items():
            briefing = person.send("GET", f"/api/surfaces/{surface['id']}/briefing").json()
            assert briefing.get("canAnswer", False) == (name in expected)
    assert inbox(admin, everyones=True) == ["pay", "lookup", "echo"]
    assert inbox(stranger, everyones=True) == []
    assert len(admin.items("/api/inbox")[0]["preview"]) == 161

    colleague.approve(surfaces["lookup"])

    assert (inbox(colleague), inbox(user)) == (["pay"], ["lookup", "echo"])
