"""Puts several calls in the inboxes of a team of approvers."""

from tests.support.agents import calls, echo_results


def finance_team(admin, **rules):
    """Returns two people, who are asked about the tools `pay` and `echo`."""
    policy = {"name": "finance", "approvers": {"groups": ["finance"]}}
    admin.post("/api/approval-policies", policy | rules)
    for name in ("pay", "echo"):
        admin.tool(name)
    return [admin.user(name, groups=["finance"]) for name in ("first", "second")]


def add_asking_agent(admin, add_agent, *asked, name="agent"):
    add_agent(calls(*asked), echo_results, name=name)
    for tool in {tool for tool, _ in asked}:
        admin.grant(tool, name, approvalPolicy="finance")


def wait_for_approvals(admin, user, add_agent, *asked, name="agent"):
    """Has a new agent make these calls. Returns their surfaces' ids, in the same order."""
    add_asking_agent(admin, add_agent, *asked, name=name)
    with user.follow(user.run(agent=name)) as events:
        opened = (e["content"]["surface"] for e in events if e["type"] == "ACTIVITY_SNAPSHOT")
        surfaces = [next(opened) for _ in asked]
    given = [{"name": tool, "arguments": arguments} for tool, arguments in asked]
    return [s["id"] for s in sorted(surfaces, key=lambda s: given.index(s["toolCall"]))]
