"""The operator's file may give a server any name, and may hold entries that cannot work."""

from urllib.parse import quote

import pytest

from tests.support.agents import call, echo_results
from tests.support.manifests import load


@pytest.mark.parametrize("server", ["Team Notes", "acme/notes"])
def test_a_server_is_used_by_the_name_in_the_file(operator, agents, shared_folder, mark, server):
    path = f"/api/mcp-servers/{quote(server, safe='')}"
    assert "list_allowed_directories" in [t["name"] for t in operator.items(f"{path}/tools")]
    endpoint = f"mcp://{server}/list_allowed_directories"
    tool = operator.post("/api/tools", {"name": f"list_{mark}", "mcpEndpoint": endpoint})
    agent = agents.add(call(tool["name"]), echo_results)
    operator.post("/api/agents", {"name": mark, "agUiUrl": agent.url})

    wanted = {"agentId": mark, "tools": ["list_allowed_directories"]}
    [imported] = operator.post(f"{path}/import", wanted)["items"]

    assert (imported["id"], imported["mcpEndpoint"]) == (tool["id"], endpoint)
    [answer] = operator.messages(operator.run(agent=mark), "tool")
    assert str(shared_folder) in answer["content"]


def test_an_endpoint_that_fits_two_servers_is_refused(operator, tools, mark):
    server = operator.post("/api/mcp-servers", {"name": "acme", "url": tools.url})
    body = {"name": mark, "mcpEndpoint": "mcp://acme/notes/read_file"}
    refusal = operator.post("/api/tools", body, expect=422)
    operator.delete(f"/api/mcp-servers/{server['id']}")
    assert "'acme' or 'acme/notes'" in refusal["detail"]


def test_an_entry_that_cannot_work_is_named_at_the_start_and_when_used(serve, operator, admin):
    cause = "the variable UNSET_ADDRESS is not set"
    assert any("'locked'" in line and cause in line for line in serve.log().splitlines())
    assert cause in operator.get("/api/mcp-servers/locked/tools", expect=424)["detail"]
    admin.get("/api/mcp-servers/locked/tools", expect=404)


def test_a_manifest_spells_the_name_as_the_file_does(operator, shared_folder, mark):
    (note := shared_folder / mark).write_text("Tea")
    read = {"kind": "mcp", "name": "read_text_file", "params": {"path": str(note)}}

    load(operator, {"id": mark, "kind": "tool", "tool": read | {"server": "acme/notes"}})

    assert "Tea" in str(operator.run(agent=mark)["output"])
    no_scheme = read | {"server": "localhost:8000/mcp"}
    refusal = load(operator, {"id": mark, "kind": "tool", "tool": no_scheme}, expect=422)
    assert "as it is registered" in refusal["detail"]
