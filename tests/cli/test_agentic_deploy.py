"""Releasing hosted agents and manifests, and going back."""

import json
import re
import signal
from contextlib import ExitStack
from pathlib import Path

import pytest

from agentic_sdk import AgenticAgent, SkillDefinition, ToolRequirement, create_server, done
from tests.cli.shell import Agentic
from tests.releases.pipeline.test_releases import asked, settled
from tests.support.manifests import llm, mcp
from tests.support.serving import serve_in_thread
from tests.test_docs import examples

CASES = [{"input": "one", "contains": "good"}, {"input": "two", "contains": "good"}]
PAYS = [ToolRequirement(tool_id="pay")]


class Helper(AgenticAgent):
    name = "helper"

    async def on_turn(self, request):
        return done(self.description)


@pytest.fixture
def host():
    """Serves a version that answers with its description, and returns its address."""
    with ExitStack() as servers:

        def serve(description, pipeline=None, **declared):
            config = {"pipelineConfig": pipeline} if pipeline else {}
            vars(agent := Helper()).update(description=description, config=config, **declared)
            return servers.enter_context(serve_in_thread(create_server(agent)))

        yield serve


@pytest.fixture
def live(agentic, admin, host):
    admin.post("/api/datasets", {"name": "suite", "cases": CASES})
    agentic("register", "--url", host("good old"))


def reply(caller):
    return caller.run(agent="helper")["output"]


def test_a_release_is_followed_through_every_stage(agentic, admin, host, live):
    pipeline = {"evalSuiteId": "suite", "signOff": True, "canaryPercent": 100, "canaryMinRuns": 9}
    Path("agentic.yaml").write_text("name: helper\npipelineConfig: {canaryMinRuns: 2}")
    command = examples("docs/how-to/releases.md", "sh")[0].splitlines()[1].split()[1:3]

    with agentic.start(*command, host("good new", pipeline)) as screen:
        link = screen.until(rf"{admin.url}/surfaces/\S+\s").strip()
        assert admin.get("/api/agents/helper")["description"] == "good old"
        assert re.search(r"sign_off +running", agentic("status"))
        admin.approve({"id": link.rpartition("/")[2]})
        screen.until("0 of 2 runs")
        assert reply(admin) == "good new"
        screen.until("1 of 2 runs")
        reply(admin)
        shown = screen.ends(0)

    assert re.search(r"evaluation +passed +2 of 2 cases passed", shown)
    assert shown.endswith("Promoted version 2 of helper.\n")
    assert "release of version 2  promoted" in agentic("logs")
    assert re.search(r"\n2 +live .*\n1 +- ", agentic("versions"))
    assert "Version 1 of helper is live" in agentic("rollback")
    assert reply(admin) == "good old"
    assert re.search(r"\n2 +rolled_back .*\n1 +live ", agentic("versions"))
    assert agentic.json("rollback", "--to", 2)["version"] == 2


def test_a_worse_version_is_stopped_by_the_checks_that_its_card_leaves_out(
    agentic, admin, host, live
):
    admin.patch("/api/agents/helper", {"config": {"pipelineConfig": {"evalSuiteId": "suite"}}})

    shown = agentic("deploy", "--url", host("bad"), expect=1)

    assert "case 2: contains failed: The reply lacks 'good'." in shown
    assert "The release of version 3 of helper failed." in shown
    assert reply(admin) == "good old"
    assert re.search(r"\n3 +failed .*\n2 +live", agentic("versions", "helper"))
    assert "has not been live" in agentic("rollback", "helper", "--to", 3, expect=1)


@pytest.mark.parametrize(("action", "answer"), [("resume", "bad"), ("cancel", "good old")])
def test_a_halted_release_says_how_to_go_on(agentic, admin, host, live, action, answer):
    pipeline = {"evalSuiteId": "suite", "autoRollbackOnFailure": False}
    url = host("bad", pipeline | {"skipStages": ["contract_check", "behavior_check"]})
    assert agentic.json("deploy", "--url", url, expect=1)["status"] == "halted"

    refusal = agentic("deploy", "--url", url, expect=1)
    agentic.paste(re.search(f"`(agentic release {action} .*?)`", refusal)[1])

    assert reply(admin) == answer


def test_ctrl_c_leaves_the_release_running(agentic, admin, host, live):
    with agentic.start("deploy", "--url", host("new", {"canaryPercent": 50})) as screen:
        screen.until("canary +running")
        screen.process.send_signal(signal.SIGINT)
        shown = screen.ends(130)

    assert agentic.json("status", "helper")["release"]["status"] == "running"
    assert "The canary of version 2 has ended." in agentic("rollback", "helper")
    back = re.search("`agentic (release follow .*?)`", shown)[1]
    assert "was rolled back" in agentic(*back.split(), expect=1)


def test_a_developers_first_release_needs_approval_only_for_its_grant(agentic, admin, host):
    admin.tool("pay")
    agentic = Agentic.of(admin.user("author", "developer"))
    skills = [SkillDefinition(name="tone", instructions="Be brief.")]

    shown = agentic.shown("deploy", "--url", host("one", required_tools=PAYS, new_skills=skills))

    assert re.findall(r"POST (\S+)", shown) == ["/api/grants/helper.pay/approve"]
    assert (reply(admin), admin.items("/api/surfaces")) == ("one", [])
    begun = agentic.json("deploy", "--url", host("two", required_tools=PAYS), "--detach")
    with agentic.start("release", "follow", "helper") as screen:
        screen.until(r"authorisation +running .*/surfaces/")
    assert (begun["status"], reply(admin)) == ("running", "one")
    stranger = Agentic.of(admin.user("stranger", "developer"))
    assert "Only its owner" in stranger("deploy", "--url", host("three"), expect=1)
    assert "helper, version 2" in stranger("status", "helper")
    assert "authorisation" not in stranger("logs", "helper")
    assert Agentic.of(admin.user("anyone"))("logs", "helper") == ""


def test_a_rejected_release_of_a_card_leaves_no_grant(agentic, admin, host):
    admin.tool("pay")
    url = host("one", {"signOff": True}, required_tools=PAYS)
    begun = agentic.json("deploy", "--url", url, "--detach")
    surface = asked(admin, begun, "sign_off")
    assert len(admin.items("/api/grants")) == 1

    admin.answer(surface, confirmed=False)

    assert (settled(admin, begun)["status"], admin.items("/api/grants")) == ("failed", [])


def test_a_card_that_cannot_be_met_creates_nothing(agentic, admin, host):
    agentic = Agentic.of(admin.user("author", "developer"))

    assert "no tool 'pay'" in agentic("deploy", "--url", host("x", required_tools=PAYS), expect=1)
    assert admin.items("/api/agents") == []


def test_a_release_leaves_the_live_versions_mcp_servers_alone(agentic, admin, host, tools):
    url = host("one")
    servers = [{"name": name, "url": f"{url}/mcp"} for name in ("tools", "other")]
    Path("agentic.yaml").write_text(json.dumps({"url": url, "mcpServers": servers}))

    agentic("deploy", "--detach")

    known = {server["name"]: server.get("url") for server in admin.items("/api/mcp-servers")}
    assert (known["tools"], known["other"]) == (tools.url, f"{url}/mcp")


def test_a_manifest_is_released_and_its_difference_shows_rights_first(agentic, admin, models):
    model, file = models.add("Hi"), Path("agent.yaml")
    file.write_text(
        json.dumps(llm(model, "clerk", name="The clerk", instruction="Help.\nBe brief."))
    )
    page = "docs/how-to/releases.md"
    shown = agentic.shown(*examples(page, "sh")[0].splitlines()[2].split()[1:3])
    # Whether a stage is also seen while it runs depends on the machine's speed.
    assert re.sub(r"(?m)^  \w+ +running.*\n", "", shown) == examples(page, "text")[0]
    assert "has no address" in agentic("rollback", "clerk", expect=1)
    undo = re.search("takes no runs. `(.*)`", agentic.shown("rollback", "clerk", "--to=1"))[1]
    assert "No version of clerk is live" in agentic("eval", "suite", "--agent=clerk", expect=1)
    agentic.paste(undo)
    assert admin.run(agent="clerk")["output"] == "Hi"

    file.write_text(json.dumps(llm(model, "clerk", instruction="Help.\nPay.", tools=[mcp("pay")])))
    Path("agentic.yaml").write_text("manifest: agent.yaml")
    assert "Promoted version 3 of clerk." in agentic("deploy")

    rights, others = agentic("diff").split("Other changes")
    assert 'grants.pay: (none) → "execute, read, write (active)"' in rights
    assert "    -Be brief.\n    +Pay." in others
    assert agentic.json("diff", "--from", 3, "--to", 3)["others"] == []


@pytest.mark.parametrize(
    ("settings", "arguments", "cause"),
    [
        ("name: a", [], "Say what to release"),
        ("{registry: a, manifest: b}", [], "only one"),
        ("", ["agent.yaml", "--registry", "a"], "only one"),
        ("", ["agent.yaml"], "agent.yaml:3"),
        ("", ["none.yaml"], "none.yaml: No such file"),
        ("", ["--registry", "https://registry.example.com"], "no scheme"),
        ("registry: registry.example.com", [], "There is no Dockerfile"),
        ("container: {memory: 1}", [], "`container.memory` is not a known key"),
    ],
)
def test_a_mistake_is_explained(agentic, admin, settings, arguments, cause):
    Path("agentic.yaml").write_text(settings)
    Path("agent.yaml").write_text("id: a\nkind: approval\ncolour: red")

    assert cause in agentic("deploy", *arguments, expect=1)
    assert admin.items("/api/agents") == []


def test_a_release_is_followed_by_someone_who_may_not_read_its_cases(agentic, admin, host):
    author = Agentic.of(admin.user("author", "developer"))
    author("register", "--url", host("good old"))
    admin.post("/api/datasets", {"name": "suite", "cases": CASES})
    agentic("deploy", "--url", host("bad", {"evalSuiteId": "suite"}), expect=1)

    shown = author("release", "follow", "helper", expect=1)

    assert "not from a dataset of yours" in shown
    assert shown.endswith("The release of version 2 of helper failed.\n")
    assert "error:" not in shown
    for command in ("status", "logs"):
        assert "0 of 2 cases passed" in author(command, "helper")
