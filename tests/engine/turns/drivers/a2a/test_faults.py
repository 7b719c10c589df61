"""Whatever breaks, an A2A agent gets each message at most once."""

import json

import pytest
from starlette.responses import Response

from tests.support.a2a_agents import RemoteAgent, artifact, ask, done, echo, status
from tests.support.agents import Gate


@pytest.mark.parametrize(
    ("state", "code"),
    [
        ("FAILED", "agent_error"),
        ("REJECTED", "agent_rejected"),
        ("CANCELED", "agent_cancelled"),
        ("AUTH_REQUIRED", "agent_auth_required"),
    ],
)
def test_each_bad_ending_has_a_name(user, add_remote, state, code):
    add_remote(status(state, "Not with the-agents-key", usage=[{"inputTokens": 5}]), version="0.3")

    run = user.run()

    assert (run["error"]["code"], run["usage"]["totalTokens"]) == (code, 5)
    assert run["error"]["message"].endswith("Not with [hidden]")


def test_an_answer_that_is_still_working_is_incomplete(user, remote_leaf, dialect):
    leaf = remote_leaf(status("WORKING", "Later"), **dialect)

    assert json.loads(user.run()["output"])["error"]["code"] == "delegation_incomplete"
    assert len(leaf.turns) == 1


@pytest.mark.parametrize("version", ["1.0", "0.3"])
def test_a_task_is_found_again_after_its_stream_is_cut(user, add_remote, version):
    gate = Gate()
    steps = [artifact("One"), gate, artifact(" two", append=True), done()]
    remote = add_remote(steps, version=version)
    remote.mishaps = ["cut_during"]

    user.events_until(run := user.run(wait=0), "TEXT_MESSAGE_CONTENT")
    gate.open()

    assert user.wait(run)["output"] == "One two"
    assert len(remote.turns) == 1
    assert remote.methods[-1] in ("GetTask", "tasks/get")


@pytest.mark.parametrize(
    "mishap",
    ["cut_after", Response(status_code=503), Response("<html>"), Response('{"result": 1}')],
    ids=["cut", "503", "html", "no-result"],
)
def test_without_a_task_id_nothing_is_sent_again(user, add_remote, mishap):
    remote = add_remote(echo, streams=False)
    remote.mishaps = [mishap]

    assert user.run()["error"]["code"] == "delegation_failed"
    assert remote.methods == ["SendMessage"]


def test_a_message_that_was_turned_away_is_sent_again(user, add_remote):
    remote = add_remote(echo)
    remote.mishaps = [Response(status_code=429)]

    assert user.run()["output"] == "Go"
    assert (len(remote.methods), len(remote.turns)) == (2, 1)


def test_an_answer_whose_reply_was_lost_is_not_repeated(user, add_remote):
    remote = add_remote(ask("Which?"), echo, streams=False)
    remote.mishaps = [None, "cut_after"]

    user.answer(*user.pending(run := user.run()), value="This")

    assert user.wait(run)["output"] == "This"
    assert remote.methods == ["SendMessage", "SendMessage", "GetTask"]


def test_an_answer_that_may_not_have_arrived_fails_and_cancels_the_task(user, add_remote):
    remote = add_remote(ask("Which?"), echo)
    remote.mishaps = [None, "cut_before"]

    user.answer(*user.pending(run := user.run()), value="This")

    assert user.wait(run)["error"]["code"] == "delegation_failed"
    assert remote.methods.count("SendStreamingMessage") == 2
    remote.cancelled.wait_reached()


def test_an_agent_that_forgot_its_task_is_told_how_to_keep_it(user, add_remote):
    remote = add_remote(ask("Which?"), echo)
    (surface,) = user.pending(run := user.run())

    remote.stop()
    remote.store = type(remote.store)()
    remote.start()
    user.answer(surface, value="This")

    assert "no longer knows its task" in user.wait(run)["error"]["message"]


def test_a_card_cannot_send_the_token_elsewhere(user, add_remote):
    elsewhere = RemoteAgent(echo).start()
    add_remote(echo, card_url=f"{elsewhere.url}/rpc")

    error = user.run()["error"]
    elsewhere.stop()

    assert f"card points to {elsewhere.url}" in error["message"]
    assert elsewhere.methods == []


def test_an_address_without_a_card_says_so(admin, user, agents):
    admin.post("/api/agents", {"name": "agent", "a2aUrl": agents.url})

    assert "has no card" in user.run()["error"]["message"]


def test_output_is_limited(user, add_remote):
    add_remote([artifact("x" * (2**24 + 1)), done()], streams=False)

    assert "16,777,216 bytes of output" in user.run()["error"]["message"]
