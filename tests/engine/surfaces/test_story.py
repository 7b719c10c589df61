"""What a card tells of the conversation, to whom, and its previews."""

import json

import pytest

from tests.cli.shell import Shell
from tests.engine.delegation.test_delegation import invoke
from tests.support.agents import call, calls, echo_results, say
from tests.support.caller import asker, function
from tests.support.tool_server import PNG, _wait_until

CARD = "4111 1111 1111 1111"
LOOKUP = {"tool": "lookup", "argumentsFrom": {"id": "to"}}


def briefing(reader, surface):
    return reader.get(f"/api/surfaces/{surface['id']}/briefing")


def fetch(reader, surface, expect=204):
    reader.post(f"/api/surfaces/{surface['id']}/preview", expect=expect)


def preview(admin, reader, surface):
    """Fetches the preview, and waits for its run to end."""
    fetch(reader, surface)
    if started := admin.audit(type="surface:preview"):
        admin.ended({"id": started[-1]["data"]["previewRunId"]})
    (shown,) = briefing(reader, surface)["previews"]
    return shown


def change_policy(admin, **fields):
    return admin.patch("/api/approval-policies/finance", fields)


@pytest.fixture
def approver(admin):
    admin.post("/api/approval-policies", {"name": "finance", "approvers": {"groups": ["finance"]}})
    admin.tool("pay")
    admin.tool("lookup", category="read-only")
    return admin.user("approver", groups=["finance"])


@pytest.fixture
def paying(admin, approver, add_agent):
    def add(*steps, **fields):
        agent = add_agent(*steps, echo_results, **fields)
        admin.grant("pay", approvalPolicy="finance")
        admin.grant("lookup")
        return agent

    return add


def pay(to="o-1", words="The order arrived broken."):
    return [say(words), call("pay", {"amount": 5, "to": to}, id="pay")]


def test_a_card_has_the_request_the_agents_words_and_the_earlier_calls(user, approver, paying):
    paying(calls(("lookup", {"id": "o-1"}), ("nothing", {"long": "é😀" * 900})), pay())

    (waiting,) = user.pending(user.run("Refund my order"))

    (listed,) = approver.items("/api/surfaces")
    told = briefing(approver, waiting)
    assert listed["request"] == told["surface"]["request"] == "Refund my order"
    assert told["story"]["agentSaid"] == "The order arrived broken."
    looked, unknown = told["story"]["earlierCalls"]
    assert (looked["tool"], looked["status"]) == ("lookup", "succeeded")
    assert json.loads(looked["arguments"]) == {"id": "o-1"}
    assert (unknown["error"], len(unknown["arguments"])) == ("unknown_tool", 500)
    assert unknown["arguments"].startswith('{"long": "é😀é')


def test_a_long_story_is_shortened(user, approver, paying):
    paying(calls(*(("lookup", {"id": f"o-{n}"}) for n in range(22))), pay(words="b" * 9000))
    image = {"type": "image", "source": {"type": "data", "value": PNG, "mimeType": "image/png"}}

    (waiting,) = user.pending(user.run([image, {"type": "text", "text": "\x00" + "a" * 9000}]))

    told = briefing(approver, waiting)
    assert told["surface"]["request"] == "[image]\n\x00" + "a" * 3990 + "…"
    assert told["story"]["agentSaid"] == "b" * 3999 + "…"
    assert told["story"]["earlierCallsOmitted"] == 2
    shown = [json.loads(each["arguments"])["id"] for each in told["story"]["earlierCalls"]]
    assert shown == [f"o-{n}" for n in range(2, 22)]


def test_a_sub_agents_card_has_the_users_message(admin, user, approver, paying, add_agent):
    paying(pay())
    add_agent(invoke("agent"), echo_results, name="boss")
    admin.post("/api/agents/boss/delegates", {"agentId": "agent"})
    admin.grant("pay", "boss")
    change_policy(admin, preview=LOOKUP)

    (waiting,) = user.pending(user.run("Refund my order", agent="boss"))

    told = briefing(approver, waiting)
    assert told["surface"]["request"] == "Refund my order"
    assert [each["tool"] for each in told["story"]["earlierCalls"]] == ["invoke_agent"]
    assert "'boss' has no grant" in preview(admin, approver, waiting)["text"]
    admin.grant("lookup", "boss")
    assert preview(admin, approver, waiting)["status"] == "ready"


def test_only_what_guardrails_left_is_told(admin, user, approver, paying):
    admin.post("/api/guardrails", {"name": "g", "detector": "personal-data", "action": "redact"})
    block = {"detector": "patterns", "patterns": ["plan"], "stages": ["arguments"]}
    admin.post("/api/guardrails", {"name": "b", "action": "block", **block})
    paying(calls(("lookup", {"id": CARD}), ("lookup", {"id": "plan B"})), pay(words=f"To {CARD}"))

    (waiting,) = user.pending(user.run(f"Refund {CARD} " + "and more " * 500))

    told = briefing(approver, waiting)
    assert told["surface"]["request"].startswith("Refund ")
    assert "4111 " not in json.dumps(told)
    assert [each["arguments"] is None for each in told["story"]["earlierCalls"]] == [False, True]


def test_input_that_waits_for_review_is_no_request(admin, user, approver, paying):
    held = {"detector": "personal-data", "stages": ["input"], "approvalPolicy": "finance"}
    admin.post("/api/guardrails", {"name": "g", "action": "ask", **held})
    paying(pay())

    (review,) = user.pending(user.run(f"Refund {CARD}"))

    assert approver.get(f"/api/surfaces/{review['id']}")["request"] is None


def test_each_viewer_follows_their_own_policies(admin, user, approver, paying):
    hiding = {"name": "legal", "approvers": {"groups": ["legal"]}, "hideConversation": True}
    admin.post("/api/approval-policies", hiding)
    admin.policy('@approval("legal") forbid (principal, action, resource == Tool::"pay");')
    lawyer = admin.user("lawyer", groups=["legal"])
    both = admin.user("both", groups=["legal", "finance"])
    paying(call("lookup", {"id": "private"}), pay(words="private"))
    (waiting,) = user.pending(run := user.run("private"))

    def sees(reader):
        told = [briefing(reader, waiting), reader.items("/api/surfaces"), reader.get("/api/inbox")]
        return "private" in json.dumps(told)

    assert [sees(each) for each in (user, admin, approver)] == [True] * 3
    assert [sees(each) for each in (lawyer, both)] == [False] * 2
    assert briefing(lawyer, waiting)["story"] is None
    approver.approve(waiting)
    change_policy(admin, hideConversation=True)
    assert not sees(approver)
    assert "private" not in json.dumps(lawyer.approve(waiting))
    assert user.ended(run)["output"].endswith("paid 5")


def test_a_callers_card_has_its_users_latest_message(admin, user, approver):
    admin.post("/api/agents", {"name": "agent", "trustUserMessage": True})
    function(admin, "send")
    admin.policy('@approval("finance") forbid (principal, action, resource == Tool::"send");')
    program, said = asker(admin), ["Yes", "No", "No", "Yes", None]

    for text in said:
        program.ask("send", sessionId="s", userMessage=text)
    program.ask("send")

    cards = approver.items("/api/surfaces")
    assert [each["request"] for each in cards] == ["Yes", "No", "No", "Yes", "Yes", None]
    assert [c["status"] for c in briefing(approver, cards[2])["story"]["earlierCalls"]] == [
        "waiting"
    ] * 2


def test_a_preview_is_audited_fetched_once_and_kept_from_the_agent(
    admin, user, approver, paying, tools, mark
):
    paying(pay(mark))
    change_policy(admin, preview=LOOKUP)
    (waiting,) = user.pending(run := user.run())
    assert briefing(approver, waiting)["previews"][0]["status"] == "not_fetched"
    fetch(user, waiting, expect=403)

    shown = preview(admin, approver, waiting)

    assert (shown["status"], shown["tool"], mark in shown["text"]) == ("ready", "lookup", True)
    assert preview(admin, approver, waiting) == shown
    assert len(tools.calls("lookup", id=mark)) == 1
    assert briefing(user, waiting)["previews"] == []
    (event,) = admin.audit(run, type="surface:preview")
    assert event["actor"] == "approver"
    its_run = {"id": event["data"]["previewRunId"]}
    assert {"tool:decision", "tool:result"} <= {each["type"] for each in admin.audit(its_run)}
    approver.approve(waiting)
    user.ended(run)
    assert [each["content"] for each in user.messages(run, "tool")] == ["paid 5"]
    fetch(approver, waiting, expect=409)
    admin.delete("/api/users/requester/content")
    assert mark not in json.dumps(admin.get(f"/api/runs/{its_run['id']}"))


def test_a_preview_never_writes_or_asks(admin, user, approver, paying, tools, mark):
    paying(pay(mark))
    for unfit in ({"tool": "pay"}, {"tool": "absent"}, LOOKUP | {"arguments": {"id": "1"}}):
        admin.patch("/api/approval-policies/finance", {"preview": unfit}, expect=422)
    (waiting,) = user.pending(run := user.run())

    def failure():
        shown = preview(admin, approver, waiting)
        assert shown["status"] == "failed"
        return shown["text"]

    change_policy(admin, preview={"tool": "lookup", "argumentsFrom": {"id": "to.id"}})
    assert "no argument 'to.id'" in failure()
    change_policy(admin, preview=LOOKUP)
    admin.policy('@approval("finance") forbid (principal, action, resource == Tool::"lookup");')
    assert "cannot wait for approval" in failure()
    admin.patch("/api/tools/lookup", {"category": "write"})
    assert "read-only" in failure()

    assert tools.calls("lookup", id=mark) == []
    approver.approve(waiting)
    assert user.ended(run)["output"].endswith("paid 5")


@pytest.mark.parametrize("action", ["redact", "ask"])
def test_guardrails_read_a_preview(admin, user, approver, paying, action):
    paying(pay())
    change_policy(admin, preview={"tool": "lookup", "arguments": {"id": CARD}})
    guardrail = {"detector": "personal-data", "stages": ["results"], "action": action}
    reviewers = {"approvalPolicy": "finance"} if action == "ask" else {}
    admin.post("/api/guardrails", {"name": "g", **guardrail, **reviewers})
    (waiting,) = user.pending(user.run())

    shown = preview(admin, approver, waiting)

    assert shown["status"] == {"redact": "ready", "ask": "failed"}[action]
    assert "4111 " not in shown["text"]
    assert len(admin.items("/api/surfaces")) == 1


def test_a_preview_follows_the_agents_retention(admin, user, approver, paying):
    paying(pay(), retention={"mode": "none", "graceSeconds": 0.01})
    change_policy(admin, preview=LOOKUP)
    (waiting,) = user.pending(user.run())

    fetch(approver, waiting)

    _wait_until(lambda: "erased" in json.dumps(briefing(approver, waiting)["previews"]), "erasure")


def test_the_terminal_tells_the_story(admin, user, approver, paying):
    paying(call("lookup", {"id": "o-0"}), pay("o-7", "Broken\x1b[2J"))
    change_policy(admin, preview=LOOKUP)
    (waiting,) = user.pending(user.run("Refund my order"))

    shown = " ".join(Shell.of(approver)("surfaces", "show", waiting["id"]).split())

    assert "The user asked Refund my order" in shown
    assert "The agent claims Broken⟨U+001B⟩[2J" in shown
    assert "Earlier call lookup (succeeded)" in shown
    assert "o-7" in shown.partition("From lookup:")[2]


def test_a_slow_preview_holds_nothing_up(admin, user, approver, paying, tools, mark):
    paying(pay(mark))
    admin.grant(admin.tool("hold", category="read-only")["id"])
    change_policy(admin, preview={"tool": "hold", "argumentsFrom": {"key": "to"}})
    (waiting,) = user.pending(run := user.run())
    fetch(approver, waiting)
    tools.wait_for_call("hold", key=mark)

    approver.approve(waiting)

    assert user.ended(run)["status"] == "completed"
    assert briefing(approver, waiting)["previews"][0]["status"] in ("running", "slow")
    tools.release(mark)
