"""A run's calls, finding runs by date and text, and what an agent's developer sees of both."""

import json
import secrets

import pytest

from orchestrator.engine.calls import run_search
from tests.engine.delegation.test_delegation import invoke
from tests.support.agents import call, calls, echo_results, fail, say
from tests.support.caller import asker, function

SECRET = "Zürich-4711"


def calls_of(reader, run, **params):
    return reader.get(f"/api/runs/{run['id']}/calls", **params)


def found(reader, **filters):
    return [run["id"] for run in reader.items("/api/runs", **filters)]


def test_calls_show_arguments_edits_results_and_errors(admin, user, add_agent, mark):
    add_agent(invoke("leaf"), say("Done"))
    paying = ("pay", {"amount": 2**60 + 1, "to": mark})
    others = ("fail", {}), ("echo", "{oops"), ("image", {}), ("odd_text", {})
    add_agent(calls(paying, *others), say("Paid"), name="leaf")
    admin.post("/api/agents/agent/delegates", {"agentId": "leaf"})
    rules = {"name": "finance", "approvers": {"users": ["admin"]}, "allowEdit": True}
    admin.post("/api/approval-policies", rules)
    for tool in ("pay", "fail", "echo", "image", "odd_text"):
        admin.tool(tool), admin.grant(tool)
        admin.grant(tool, "leaf", **({"approvalPolicy": "finance"} if tool == "pay" else {}))
    run = user.run()
    waiting = calls_of(user, run)["items"][1]
    assert (waiting["status"], waiting["result"]) == ("waiting", None)
    admin.approve(*user.pending(run), editedArgs={"amount": 5, "to": mark})
    user.ended(run)

    invoked, paid, failed, garbled, image, odd = user.items(f"/api/runs/{run['id']}/calls", limit=2)
    assert (invoked["agentId"], paid["agentId"], paid["editedBy"]) == ("agent", "leaf", "admin")
    assert json.loads(paid["declaredArguments"]["text"]) == paying[1]
    assert json.loads(paid["arguments"]["text"]) == {"amount": 5, "to": mark}
    assert paid["result"]["text"].endswith("paid 5")
    assert (failed["error"], failed["result"]["text"]) == ("tool_error", "the tool failed")
    assert (garbled["arguments"], garbled["declaredArguments"]["text"]) == (None, "{oops")
    assert image["result"]["text"] == "a dot\n[image: image/png]"
    assert "\0" in odd["result"]["text"]
    assert len(calls_of(user, {"id": paid["runId"]})["items"]) == 5

    admin.delete("/api/users/requester/content")
    erased = calls_of(admin, run)
    assert (erased["items"], erased["erasedRuns"]) == ([], 2)
    assert found(admin, q=mark) == []


def test_a_one_call_run_has_its_large_content_in_pieces(admin, user, add_agent):
    add_agent(say("Unused"))
    function(admin)
    text = "".join(f"{n}é " for n in range(30_000))
    run = {"id": asker(admin).call("pay", {"note": text}, result=text)["runId"]}
    (made,) = calls_of(user, run)["items"]
    assert made["arguments"] == made["result"] == {"text": "", "nextOffset": 0}

    def whole(of):
        pieces, offset = [], 0
        while offset is not None:
            piece = user.get(
                f"/api/runs/{run['id']}/calls/{made['id']}/content", of=of, offset=offset
            )
            pieces.append(piece["text"])
            offset = piece["nextOffset"]
        assert len(pieces) == 2
        return "".join(pieces)

    assert (whole("result"), json.loads(whole("arguments"))) == (text, {"note": text})
    other = user.run()
    user.get(f"/api/runs/{other['id']}/calls/{made['id']}/content", expect=404)


def test_runs_are_found_by_text_and_date(admin, user, add_agent):
    add_agent(call("echo", {"text": "order A-17"}), say("Shipped\0"))
    add_agent(say("Fine"), name="other")
    admin.tool("echo"), admin.grant("echo")
    first = user.run(f'Go to {SECRET}, "100%" (a.b)')
    second, admins = user.run("Else", "other"), admin.run(SECRET, "other")
    for text in ("ZÜRICH", '"100%" (a.b)', "a-17", "shipped", "echo", first["id"]):
        assert found(user, q=text) == [first["id"]], text
    for text in ("1_0", "G.", "\\", "[", "%%"):
        assert found(user, q=text) == ([first["id"]] if text == "\\" else []), text
    assert found(admin, q=SECRET, limit=1) == [admins["id"], first["id"]]

    assert found(user, **{"from": second["createdAt"]}) == [second["id"]]
    assert found(user, to=second["createdAt"]) == [first["id"]]
    assert found(user, q="Else", to=second["createdAt"]) == []
    for bad in ({"from": "soon"}, {"from": second["createdAt"], "to": first["createdAt"]}):
        user.get("/api/runs", **bad, expect=422)


def test_a_search_goes_on_past_a_stretch_without_a_match(user, add_agent):
    add_agent(say("Done"))
    wanted = user.run("A needle!")
    for _ in range(5):
        user.run(secrets.token_urlsafe(1_400_000))
    first = user.get("/api/runs", q="needle!")
    assert first["items"] == []
    second = user.get("/api/runs", q="needle!", cursor=first["nextCursor"])
    assert ([run["id"] for run in second["items"]], second["nextCursor"]) == ([wanted["id"]], None)


@pytest.mark.parametrize(
    ("sizes", "read"),
    [([1] * 3000, 2000), ([2**30, 1], 1), ([2**22] * 3, 2), ([1, 1], 2)],
)
def test_one_search_reads_a_bounded_stretch(sizes, read):
    assert run_search.fitting(list(enumerate(sizes))) == list(range(read))


def test_a_developer_sees_their_agents_runs_without_content(admin, user, agents, add_agent):
    developer, stranger = admin.user("dev", "developer"), admin.user("other", "developer")
    agent = agents.add(
        [call("echo", {"text": SECRET}, id=SECRET), call(SECRET, {}, id="second")],
        invoke("leaf"),
        fail(f"Cannot handle {SECRET}"),
    )
    developer.post("/api/agents", {"name": "agent", "agUiUrl": agent.url})
    stranger.post("/api/agents", {"name": "strange", "agUiUrl": agent.url})
    add_agent(call("echo", {"text": SECRET}), echo_results, name="leaf")
    admin.post("/api/agents/agent/delegates", {"agentId": "leaf"})
    admin.tool("echo"), admin.grant("echo", requireApproval=True)
    run = user.run(SECRET, sessionId="session-4711")
    path, (surface,) = f"/api/runs/{run['id']}", user.pending(run)

    for action in ("cancel", "pause", "resume"):
        developer.post(f"{path}/{action}", expect=404)
    developer.approve(surface, expect=403)
    session = "/api/sessions/session-4711"
    for closed in (
        f"{path}/events",
        session,
        f"{session}/messages",
        f"/api/surfaces/{surface['id']}",
    ):
        developer.get(closed, expect=404)
    assert developer.pending(run) == []
    user.approve(surface)
    assert SECRET in user.ended(run)["error"]["message"]

    (listed,), made = developer.items("/api/runs"), calls_of(developer, run)
    trace = developer.get(f"{path}/trace")
    assert listed == developer.get(path)
    assert (listed["contentWithheld"], listed["error"]["code"]) == (True, "agent_error")
    assert [(each["tool"], each["error"]) for each in made["items"]] == [
        ("echo", None),
        ("(unknown tool)", "unknown_tool"),
        ("invoke_agent", None),
    ]
    assert {span["runId"] for span in trace["spans"]} == {run["id"]}
    seen = json.dumps([listed, made, trace], ensure_ascii=False)
    assert [word for word in (SECRET, "session-4711", "requester") if word in seen] == []
    developer.get(f"{path}/calls/{made['items'][0]['id']}/content", expect=403)

    assert found(developer, q="echo") == [run["id"]]
    for probe in ({"q": SECRET}, {"q": "requester"}, {"sessionId": "session-4711"}):
        assert found(developer, **probe) == []
    assert found(developer, ownerId="requester") == found(stranger) == []

    developer.delete("/api/agents/agent")
    stranger.post("/api/agents", {"name": "agent", "agUiUrl": agent.url})
    assert found(stranger) == []
    for closed in (path, f"{path}/calls", f"{path}/trace"):
        stranger.get(closed, expect=404)
