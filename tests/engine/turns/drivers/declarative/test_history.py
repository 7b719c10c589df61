"""Who reads and writes a session's history: in a manifest, from a program, or by an import."""

import pytest

from tests.support.agents import say
from tests.support.manifests import flow, llm, load, texts


def heard(model, number=-1):
    return [content for role, content in model.said(number) if role != "system"]


def transcript(caller, id="chat"):
    return [m.get("content") for m in caller.messages({"sessionId": id})]


def test_steps_read_and_write_by_their_context(admin, user, models):
    a, b, c, d = (models.add(word) for word in "ABCD")
    steps = [
        llm(a, "a"),
        {"agent": llm(b, "b"), "context": "snapshot", "input": "to b"},
        {"agent": llm(c, "c", context="isolated"), "input": "to c"},
        {"ref": "d", "input": "to d"},
    ]
    load(admin, flow("sequential", *steps), llm(d, "d"))

    run = user.run("one", sessionId="chat")

    assert [heard(m) for m in (a, b, c, d)] == [
        ["one"],
        ["one", "A", "to b"],
        ["to c"],
        ["one", "A", "to d"],
    ]
    assert texts(user.events(run)) == ["A", "B", "C", "D"]
    assert transcript(user) == ["one", "A", "D"]
    user.run("two", sessionId="chat")
    assert heard(a) == ["one", "A", "D", "two"]


@pytest.mark.parametrize(
    ("phase", "second_hears", "left"),
    [
        ({}, ["Go", "A", "A"], []),
        ({"persist": True}, ["Go", "A", "A"], ["B"]),
        ({"shareContext": False}, ["Go", "A"], []),
        ({"shareContext": False, "persist": True}, ["Go", "A"], ["B"]),
    ],
)
def test_a_phase_has_a_scratch_history(admin, user, models, phase, second_hears, left):
    a, b, c = (models.add(word) for word in "ABC")
    inner = flow("sequential", llm(a, "a"), llm(b, "b"), id="p", phase={"label": "Think", **phase})
    load(admin, flow("sequential", inner, {"agent": llm(c, "c"), "input": "to c"}))

    run = user.run(sessionId="chat")

    assert (heard(b), heard(c)) == (second_hears, ["Go", *left, "to c"])
    assert transcript(user) == ["Go", *left, "C"]
    shown = [
        e.get("stepName") or e["delta"] for e in user.events(run) if {"stepName", "delta"} & {*e}
    ]
    assert shown == ["Think", "A", "B", "Think", "C"]


def test_the_outermost_phase_leaves_only_its_result(admin, user, models):
    steps = [llm(models.add(word), word) for word in "AB"]
    load(admin, flow("sequential", *steps, phase={"label": "Think"}))

    run = user.run(sessionId="chat")

    assert (transcript(user), texts(user.events(run))) == (["Go", "B"], ["A", "B"])


def test_a_silent_step_is_hidden_but_audited_and_billed(admin, user, models):
    hidden = flow("sequential", {"ref": "quiet"}, id="hidden", silent=True)
    load(
        admin,
        flow("sequential", hidden, llm(models.add("Hi"), "b")),
        llm(models.add("Hush"), "quiet"),
    )

    run = user.run()

    assert "Hush" not in str(user.events(run))
    assert run["usage"]["totalTokens"] == 30
    assert "delegation:finish" in [event["type"] for event in admin.audit(run)]


def test_a_flow_shows_the_result_of_a_silent_last_step_once(admin, user, models):
    load(admin, flow("sequential", llm(models.add("Hi"), "quiet", silent=True)))

    run = user.run(sessionId="chat")

    assert (texts(user.events(run)), transcript(user)) == (["Hi"], ["Go", "Hi"])


@pytest.mark.parametrize("kind", ["llm", "sequential"])
def test_an_isolated_agent_reads_no_earlier_run(admin, user, models, kind):
    model = models.add("Hi")
    agent = llm(model) if kind == "llm" else flow(kind, llm(model))
    load(admin, agent | {"context": "isolated"})

    for text in ("one", "two"):
        user.run(text, sessionId="chat")

    assert heard(model) == ["two"]


def test_agents_share_a_session_by_giving_a_context(admin, user, models, add_agent):
    model = models.add("B")
    load(admin, llm(model, "b"), llm(model, "forgetful", retention={"mode": "none"}))
    outside = add_agent(say("A"))
    user.run("one", sessionId="chat")
    assert user.run("two", "b", sessionId="chat", expect=409)["code"] == "other_agent"
    user.run("two", "forgetful", sessionId="chat", context="session", expect=409)

    for context in ("snapshot", "isolated", "session"):
        user.run(context, "b", sessionId="chat", context=context)
    user.run("look", sessionId="chat", context="snapshot")

    hears = [["one", "A", "snapshot"], ["isolated"], ["one", "A", "session"]]
    assert [heard(model, n) for n in range(3)] == hears
    assert transcript(user) == ["one", "A", "session", "B"]
    assert [m["content"] for m in outside.requests[-1]["messages"]] == [*transcript(user), "look"]
    assert [session["id"] for session in user.items("/api/sessions")] == ["chat"]
    admin.run("peek", "b", sessionId="chat", context="snapshot", expect=404)


def test_a_programs_phase_is_a_scratch_history_too(admin, user, models):
    model = models.add("A", "B", "C", "D", "E")
    load(admin, llm(model))
    outer, frozen = {"id": "outer"}, {"id": "inner", "shareContext": False}

    user.run("a", sessionId="chat")
    user.run("b", sessionId="chat", phases=[outer])
    user.run("c", sessionId="chat", phases=[outer, frozen])
    last = user.run("d", sessionId="chat", phases=[outer])
    for _ in range(2):
        user.post("/api/sessions/chat/keep", {"runId": last["id"]})
    user.run("e", sessionId="chat")

    assert heard(model, 2) == ["a", "A", "b", "B", "c"]
    assert heard(model, 3) == ["a", "A", "b", "B", "d"]
    assert heard(model, 4) == ["a", "A", "D", "e"]
    admin.post("/api/sessions/chat/keep", {"runId": last["id"]}, expect=422)


PAST = [
    {"role": "user", "content": "Where is 7?", "id": "1"},
    {
        "role": "assistant",
        "toolCalls": [{"id": "c", "function": {"name": "lookup", "arguments": "{}"}}],
    },
    {"role": "tool", "toolCallId": "c", "content": "shipped"},
    {"role": "assistant", "content": "Shipped"},
    {"role": "user", "content": "Thanks"},
    {"role": "assistant", "content": "Welcome"},
]


def test_an_imported_session_goes_on(admin, user, models):
    model = models.add("Hi")
    load(admin, llm(model))

    def bring(messages, expect=None, **options):
        past = {"id": "chat", "agentId": "agent", "userId": "requester", "messages": messages}
        answer = admin.post("/api/sessions/import", {"sessions": [past], **options}, expect=expect)
        return answer if expect else answer["sessions"][0]["action"]

    assert (bring(PAST, dryRun=True), user.items("/api/sessions")) == ("created", [])
    assert "do not follow each other" in bring(PAST[:2], expect=422)["detail"]
    assert [bring(PAST[:4]), bring(PAST, ifExists="skip")] == ["created", "skipped"]
    assert [bring(PAST), bring(PAST)] == ["updated", "unchanged"]
    bring(PAST, ifExists="fail", expect=409)
    bring(PAST[4:], expect=409)

    user.run("More", sessionId="chat")

    assert heard(model) == [*(message.get("content") for message in PAST), "More"]
    assert bring(PAST) == "unchanged"
    recorded = user.items("/api/runs")[-1]
    assert texts(user.events(recorded)) == ["Shipped"]
    assert user.get(f"/api/runs/{recorded['id']}/trace")["spans"]


def test_a_dry_run_imports_no_memory(admin):
    body = {"entries": [{"content": "Likes tea"}], "dryRun": True}

    assert admin.post("/api/memory/import", body)["added"] == 1
    assert admin.items("/api/memory") == []
