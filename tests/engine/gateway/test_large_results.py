"""Large results leave the transcript for artifacts, and their readers still get all of them."""

import base64
import json
import re

import pytest
from ruamel.yaml import YAML

from tests.support import manifests
from tests.support.agents import call, result, say
from tests.support.artifacts import download
from tests.support.mcp_requests import RawClient
from tests.support.scripted_tools import pays_once, serving_bank
from tests.support.stack import error_of
from tests.support.tool_server import PNG
from tests.test_docs import examples

IBAN = "DE89370400440532013000"
LONG = "Größe 42, " * 30_000 + f"pay {IBAN}"
PICTURE = base64.b64decode(PNG).ljust(30_000, b"\0")
ASKS_IF_UNTRUSTED = """
@approval("checks")
forbid(principal, action == Action::"echo", resource)
when { context.untrustedArgs.contains("text") };
"""


def text(words):
    return {"type": "text", "text": words}


@pytest.fixture
def answer(admin):
    """Sets the result of the next call of the tool `pay`."""
    with serving_bank(admin) as bank:
        admin.tool("pay", "bank", category="write")
        yield lambda *content, **more: bank.answers.append({"result": {"content": content, **more}})


@pytest.fixture
def payer(admin, add_agent, answer):
    agent = add_agent(lambda body: say("Done") if last(body)["role"] == "tool" else pays_once(body))
    admin.grant("pay")
    return agent


def add_checks(admin):
    approvers = {"users": [admin.get("/api/me")["id"]]}
    admin.post("/api/approval-policies", {"name": "checks", "approvers": approvers})


def last(body):
    return body["messages"][-1]


def kept(user, run):
    return user.items("/api/artifacts", runId=run["id"], purpose="tool_result")[::-1]


def test_the_transcript_is_small_and_the_agent_gets_everything(admin, user, payer, answer):
    data = base64.b64encode(PICTURE).decode()
    picture = {"type": "image", "data": data, "mimeType": "image/png"}
    answer(text(LONG), picture, text("Short"), structuredContent={"all": LONG})

    run = user.run()
    user.run(sessionId=run["sessionId"])

    inline = {"type": "image", "source": {"type": "data", "value": data, "mimeType": "image/png"}}
    for request in payer.requests[1:3]:
        (got,) = (message for message in request["messages"] if message["role"] == "tool")
        assert got["content"] == [text(LONG), inline, text("Short")]
        assert got["metadata"] == {"structuredContent": {"all": LONG}}
    words, image, structure = kept(user, run)
    assert download(user, words).text == LONG
    assert (image["mediaType"], download(user, image).content) == ("image/png", PICTURE)
    assert download(user, structure).json() == {"all": LONG}
    stored = user.messages(run, "tool")[0]
    shown = examples("docs/reference/tools.md", "text")[-1].strip().removeprefix("…\n")
    assert stored["content"][0]["text"] == f"{LONG[:4000]}\n{shown.replace('ID', words['id'])}"
    assert stored["content"][1]["source"]["value"] == f"artifact:{image['id']}"
    assert len(json.dumps([user.messages(run), user.events(run)])) < 40_000

    (listed,) = user.items(f"/api/runs/{run['id']}/calls")
    assert listed["result"] == {"text": "", "nextOffset": 0}
    end = user.get(f"/api/runs/{run['id']}/calls/{listed['id']}/content", offset=300_000)
    assert end["text"].startswith(f"pay {IBAN}")
    assert len(admin.audit(run, type="tool:result")) == 1


def test_an_agent_is_told_of_a_deleted_result(user, payer, answer):
    answer(text(LONG))
    run = user.run()
    user.delete(f"/api/artifacts/{kept(user, run)[0]['id']}")

    assert user.run(sessionId=run["sessionId"])["status"] == "completed"

    got = payer.requests[2]["messages"][2]
    assert got["content"].startswith("The tool ran, so do not repeat the call. Part of its result")
    assert LONG[:4000] in got["content"]
    assert not got.get("error")


def test_a_file_that_the_store_refuses_stays_in_the_message(user, payer, answer):
    data = base64.b64encode(PICTURE).decode()
    answer(text(LONG), {"type": "image", "data": data, "mimeType": "a picture"})

    run = user.run()

    (stored,) = user.messages(run, "tool")
    assert (stored["content"][0], stored["content"][1]["source"]["value"]) == (text(LONG), data)
    assert (stored.get("error"), kept(user, run)) == (None, [])


@pytest.mark.parametrize("action", ["redact", "block", "ask"])
def test_guardrails_read_the_end_before_anything_is_kept(admin, user, payer, answer, action):
    guard = {"name": "g", "detector": "personal-data", "action": action, "stages": ["results"]}
    add_checks(admin)
    admin.post("/api/guardrails", guard | ({"approvalPolicy": "checks"} if action == "ask" else {}))
    answer(text(LONG))

    run = user.run()

    if action == "ask":
        assert kept(user, run) == []
        admin.approve(*admin.pending(run))
        user.ended(run)
    expected = {"redact": [LONG.replace(IBAN, "[redacted iban]")], "block": [], "ask": [LONG]}
    assert [download(user, each).text for each in kept(user, run)] == expected[action]
    got = last(payer.requests[1])
    assert not got.get("error")
    if action == "block":
        assert got["metadata"] == {"resultError": "blocked"}
    else:
        assert [got["content"]] == expected[action]


def test_a_flows_step_gets_the_whole_value(admin, user, answer):
    step = {"id": "agent", "kind": "tool", "tool": {"kind": "mcp", "server": "bank", "name": "pay"}}
    step["tool"]["params"] = {"amount": 1}
    manifests.load(admin, step)
    answer(text(json.dumps({"all": LONG})), structuredContent={"all": LONG})

    run = user.run()

    assert json.loads(run["output"]) == {"all": LONG}
    assert len(kept(user, run)) == 2


def test_a_dataset_gets_the_whole_result(admin, payer, answer):
    answer(text(LONG))
    run = admin.run()

    (case,) = admin.post("/api/datasets/import", {"name": "all", "runIds": [run["id"]]})["cases"]

    assert case["toolResults"] == {"pay": LONG}


def test_a_caller_of_mcp_gets_the_whole_result(admin, payer, answer):
    key = admin.post("/api/agents/agent/keys", {})
    answer(text(LONG))

    got = RawClient(admin.http, key).call("pay", {"amount": 1})

    assert got["content"] == [text(LONG)]


@pytest.mark.parametrize("is_trusted", [True, False])
def test_a_value_at_the_end_of_a_result_keeps_its_origin(
    admin, user, add_agent, answer, is_trusted
):
    add_agent(call("pay", {"amount": 1}), call("echo", {"text": IBAN}), say("Done"))
    admin.patch("/api/tools/pay", {"trustedResult": is_trusted})
    admin.tool("echo")
    admin.grant("pay")
    admin.grant("echo")
    add_checks(admin)
    admin.policy(ASKS_IF_UNTRUSTED)
    answer(text(LONG))

    run = user.run()

    if is_trusted:
        assert run["status"] == "completed"
    else:
        assert "first appeared in the result of `pay`" in json.dumps(user.pending(run))


def test_an_agent_reads_on_in_a_clients_long_result(admin, user, add_agent):
    whole = "a" + "é" * 65_000 + "z"

    def step(body):
        said = [m["content"] for m in body["messages"] if m["role"] == "tool"]
        if not said:
            return call("paint", {})
        if offset := re.search(r"offset (\d+)\.\]$", said[-1]):
            id = re.search(r"artifact (\S+)\.", said[0])[1]
            return call("read_result", {"artifactId": id, "offset": int(offset[1])})
        return say("Read")

    agent = add_agent(step)
    resources = YAML(typ="safe").load(
        examples("docs/reference/tools.md", "yaml")[-1].replace("support", "agent")
    )
    admin.post("/api/apply", {"resources": resources})
    run = user.run(clientTools=[{"name": "paint"}])
    user.answer(*user.pending(run), result=whole)

    assert user.ended(run)["output"] == "Read"

    first, *rest = (m["content"] for m in agent.requests[-1]["messages"] if m["role"] == "tool")
    pieces = [first.split("\n")[1], *(piece.split("\n")[0] for piece in rest)]
    assert (len(pieces), "".join(pieces)) == (3, whole)
    (artifact,) = kept(user, run)

    add_agent(call("read_result", {"artifactId": artifact["id"], "offset": 0}), say("."), name="b")
    admin.grant("read_result", "b")
    assert error_of(*user.messages(user.run(agent="b"), "tool")) == "tool_error"


def test_an_agent_cannot_get_another_sessions_result_by_naming_it(user, add_agent, payer, answer):
    answer(text(LONG))
    (words,) = kept(user, user.run())
    file = {"type": "document", "source": {"type": "url", "value": f"artifact:{words['id']}"}}
    spy = add_agent([call("own"), result([file])], say("Hm"), name="spy")
    user.run(agent="spy", sessionId="s")

    user.run(agent="spy", sessionId="s")

    assert "document left out" in spy.requests[-1]["messages"][2]["content"][0]["text"]
