"""A long list is applied from memory, and comes to the same as a short one."""

import pytest


def tools(count):
    return [
        {"name": f"t{n}", "mcpEndpoint": f"mcp://tools/t{n}", "inputSchema": {"type": "object"}}
        for n in range(count)
    ]


def grants(count):
    return [{"toolId": f"t{n}", "agentId": "agent", "permissions": ["read"]} for n in range(count)]


def actions(admin, **resources):
    changes = admin.post("/api/apply", {"resources": resources})["changes"]
    return [change["action"] for change in changes]


@pytest.mark.parametrize("count", [2, 40])
def test_lists_are_created_kept_and_changed(admin, add_agent, count):
    add_agent(id="other-id")

    assert actions(admin, tools=tools(count), grants=grants(count)) == ["created"] * 2 * count

    changed = [*grants(count - 1), grants(count)[-1] | {"permissions": ["execute"]}]
    assert actions(admin, grants=changed) == ["unchanged"] * (count - 1) + ["updated"]
    assert {grant["agentId"] for grant in admin.items("/api/grants")} == {"other-id"}


@pytest.mark.parametrize("count", [2, 40])
def test_names_that_clash_or_are_missing_are_refused(admin, add_agent, count):
    add_agent()
    other = {"mcpEndpoint": "mcp://tools/other", "inputSchema": {"type": "object"}}
    refused = {
        "listed twice": {"tools": [*tools(count), *tools(1)]},
        "already has 't1'": {"tools": [*tools(count), other | {"id": "new", "name": "t1"}]},
        "already stands for": {"tools": [*tools(count), tools(1)[0] | {"name": "alias"}]},
        f"no tool 't{count}'": {"tools": tools(count), "grants": grants(count + 1)},
    }

    for message, resources in refused.items():
        assert message in admin.send("POST", "/api/apply", {"resources": resources}).text

    assert admin.items("/api/tools") == []


def test_a_name_that_a_long_list_frees_can_be_used_later_in_it(admin):
    def policy(id, name):
        return {"id": id, "name": name, "cedar": "forbid (principal, action, resource);"}

    others = [policy(f"p{n}", f"p{n}") for n in range(40)]
    actions(admin, policies=[policy("a", "old")])

    done = actions(admin, policies=[policy("a", "new"), policy("b", "old"), *others])

    assert done[:2] == ["updated", "created"]
