"""Each way of starting a call gives the link at which to connect."""

from ruamel.yaml import YAML

from tests.api.test_a2a_entrance import message, rpc
from tests.cli.shell import Shell
from tests.support.agents import call, echo_results
from tests.support.agui_client import by_hand, said
from tests.support.caller import asker
from tests.support.mcp_callers import bearer, failure_of, mcp_client
from tests.test_docs import examples


def link_of(person):
    (surface,) = person.items("/api/surfaces", status="pending")
    return surface["connect"]["url"]


async def test_an_mcp_client_gets_the_link_and_then_the_result(set_up, alice):
    admin = set_up()
    key = admin.post("/api/agents/agent/keys", {"userId": "alice"})
    async with mcp_client(admin.url, bearer(key)) as client:
        pending = failure_of(await client.call_tool("whoami", {}))
        assert pending["url"].startswith(f"{admin.url}/connections?server=remote&surface=")
        alice.connect(surfaceId=pending["surfaceId"])
        assert (await client.call_tool("whoami", {})).content[0].text == alice.login


def test_an_ag_ui_client_gets_the_link(set_up, alice):
    set_up()
    (interrupt,) = by_hand(alice, said("whoami")).interrupts
    assert link_of(alice) in interrupt["message"]


def test_an_a2a_client_gets_the_link(set_up, alice):
    set_up()
    status = rpc(alice, "SendMessage", message=message("whoami"))["result"]["task"]["status"]
    assert link_of(alice) in status["message"]["parts"][0]["text"]


def test_a_program_gets_the_link(set_up, alice):
    program = asker(set_up(), user="alice")
    answer = program.ask("whoami")
    alice.wait({"id": answer["runId"]})
    assert program.look(answer)["url"] == link_of(alice)


def test_a_sub_agent_calls_as_the_user_of_the_run(set_up, alice, add_agent):
    admin = set_up()
    add_agent(
        call("invoke_agent", {"agentId": "agent", "message": "whoami"}), echo_results, name="boss"
    )
    admin.post("/api/agents/boss/delegates", {"agentId": "agent"})
    admin.grant("whoami", "boss")
    run = alice.run(agent="boss")
    assert link_of(alice)
    alice.connect()
    assert alice.login in alice.ended(run)["output"]


def test_the_terminal_shows_the_link_and_lists_and_revokes(set_up, alice):
    set_up()
    shell = Shell.of(alice, COLUMNS=200)
    surface = alice.asked(alice.run("whoami"))
    assert surface["connect"]["url"] in shell("surfaces", "show", surface["id"])
    assert shell("connections", "add", "remote").startswith(f"{alice.url}/connections")
    assert "Those are: remote" in shell("connections", "add", "tools", expect=1)

    alice.connect()
    (own,) = shell.json("connections", "list")
    assert "remote" in shell("connections", "list")
    shell("connections", "revoke", own["id"])
    assert alice.items("/api/connections") == []


def test_the_manuals_server_can_be_connected(admin, in_browser, remote):
    (server,) = YAML(typ="safe").load(examples("docs/how-to/connections.md", "yaml")[0])[
        "mcpServers"
    ]
    admin.post("/api/mcp-servers", server | {"name": "remote", "url": remote.url})
    in_browser(admin).connect()
    assert "whoami" in Shell.of(admin)("tools", "import", "remote")
