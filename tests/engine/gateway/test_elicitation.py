"""A tool's own questions, from servers of both generations of MCP."""

import json
import time

import pytest

from tests.cli.shell import Shell
from tests.infra.clients.mcp.asking_server import AskingServer, question
from tests.support.agents import call, echo_results
from tests.support.processes import Program
from tests.support.stack import connected, error_of
from tests.support.windows import windows

ONE = [{"a": question()}]
TWO_SEATS = {"action": "accept", "content": {"seats": 2}}
both = pytest.mark.parametrize("generation", ["stateless", "handshake"])


@pytest.fixture(scope="module")
def stateless(tmp_path_factory):
    with AskingServer(tmp_path_factory.mktemp("asking") / "log") as server:
        yield server


@pytest.fixture(scope="module")
def handshake(tmp_path_factory):
    with AskingServer(tmp_path_factory.mktemp("asking") / "log", "--handshake") as server:
        yield server


@pytest.fixture
def server(request, generation):
    return request.getfixturevalue(generation)


@pytest.fixture
def booking(admin, agents, mark):
    """Registers the tool `book`, and an agent that calls it once. Returns the grant."""

    def set_up(server, rounds=ONE, *, admin=admin, tool=(), grant=(), agent=(), **arguments):
        def step(body):
            if any(message["role"] == "tool" for message in body["messages"]):
                return echo_results
            return call("book", {"rounds": rounds, "mark": mark, **arguments})

        admin.post("/api/mcp-servers", {"name": "asking", "url": server.url})
        body = {"name": "agent", "agUiUrl": agents.add(step).url, **dict(agent)}
        admin.post("/api/agents", body)
        admin.tool("book", "asking", **{"category": "write", **dict(tool)})
        return admin.grant("book", **dict(grant))

    return set_up


def asked(user, run):
    return user.pending(user.wait(run))


def reply(user, run):
    (message,) = user.messages(user.ended(run), "tool")
    return message


def answers(user, run):
    return json.loads(reply(user, run)["content"])


def terminal(user, *words):
    return Shell.of(user)("surfaces", *words)


@both
def test_the_runs_user_answers_and_the_tool_gets_typed_values(admin, user, booking, server):
    booking(server)
    (surface,) = asked(user, run := user.run())
    assert (surface["kind"], surface["title"]) == ("elicitation", "The tool book asks: How many?")
    assert "not an approval" in json.dumps(surface["envelopes"])

    admin.user("bystander").answer(surface, fields={"seats": 1}, expect=403)
    for wrong in ({}, {"seats": "many"}, {"seats": 0}, {"seats": 1, "aisle": True}):
        user.answer(surface, fields=wrong, expect=422)
    user.approve(surface, expect=422)
    user.answer(surface, fields={"seats": "73519", "window": True})

    content = {"seats": 73519, "window": True}
    assert answers(user, run) == [{"a": {"action": "accept", "content": content}}]
    trail = json.dumps(admin.audit(run))
    assert "elicitation" in trail
    assert "window" not in trail
    assert "sealed:" not in trail


@both
def test_the_terminal_answers_declines_and_cancels(user, booking, server):
    booking(server, ONE * 3)
    run = user.run()
    assert "The tool book asks" in terminal(user, "show", asked(user, run)[0]["id"])

    for words in ("seats=2 window=yes", "decline", "cancel"):
        (surface,) = asked(user, run)
        terminal(user, "answer", surface["id"], *words.split())

    accepted = {"action": "accept", "content": {"seats": 2, "window": True}}
    given = [accepted, {"action": "decline"}, {"action": "cancel"}]
    assert answers(user, run) == [{"a": each} for each in given]


@both
def test_an_unusable_schema_is_a_tool_error(user, booking, server):
    nested = {"type": "object", "properties": {"address": {"type": "object"}}}
    booking(server, [{"a": question(schema=nested)}])

    message = reply(user, user.run())

    assert error_of(message) == "tool_error"
    assert "the field 'address' must be" in message["content"]


@pytest.mark.parametrize(
    ("rounds", "cause"),
    [
        ([{"a": {"method": "roots/list"}}], "sampling and roots are not supported"),
        ([dict.fromkeys("abcdefghijklmnopqrstu", question())], "more than 20 questions"),
        ([{}] * 11, "more than 10 rounds"),
    ],
)
def test_what_cannot_be_asked_is_a_tool_error(user, booking, stateless, rounds, cause):
    booking(stateless, rounds)

    message = reply(user, user.run())

    assert error_of(message) == "tool_error"
    assert cause in message["content"]


def test_rounds_of_several_questions_keep_the_approval_and_the_key(
    admin, user, booking, stateless, mark
):
    rounds = [{"a": question(), "b": question("And back?")}, *ONE]
    booking(stateless, rounds, grant={"requireApproval": True})
    user.approve(*asked(user, run := user.run()))

    by_title = {surface["title"][-5:]: surface for surface in asked(user, run)}
    admin.answer(by_title["back?"], action="decline")
    user.answer(by_title["many?"], fields={"seats": 2})
    user.answer(*asked(user, run), fields={"seats": 2})

    assert answers(user, run) == [{"a": TWO_SEATS, "b": {"action": "decline"}}, {"a": TWO_SEATS}]
    keys = stateless.keys(mark)
    assert keys == [keys[0]] * 3


def test_a_grant_revoked_during_the_question_denies_the_rest(admin, user, booking, stateless, mark):
    grant = booking(stateless)
    (surface,) = asked(user, run := user.run())

    admin.delete(f"/api/grants/{grant['id']}")
    user.answer(surface, fields={"seats": 2})

    assert error_of(reply(user, run)) == "denied"
    assert len(stateless.keys(mark)) == 1


@pytest.mark.parametrize("withdrawal", ["stop", "revocation"])
def test_a_held_answer_is_not_delivered_once_the_call_has_lost_its_authority(
    admin, user, booking, handshake, withdrawal
):
    grant = booking(handshake)
    (surface,) = asked(user, run := user.run())

    if withdrawal == "stop":
        admin.post("/api/stops", {"toolId": "book"})
    else:
        admin.delete(f"/api/grants/{grant['id']}")
    user.answer(surface, fields={"seats": 2})

    assert answers(user, run) == [{"a": {"action": "cancel"}}]
    last = admin.audit(run, type="tool:decision")[-1]["data"]
    assert (last["verdict"], last["answerWithheld"]) == ("deny", True)


@pytest.mark.parametrize("stopped", [False, True])
def test_a_pause_keeps_a_held_answer_back(admin, user, booking, handshake, stopped):
    booking(handshake, grant={"requireApproval": True})
    user.approve(*asked(user, run := user.run()))
    (surface,) = asked(user, run)

    user.post(f"/api/runs/{run['id']}/pause")
    user.answer(surface, fields={"seats": 2})
    if stopped:
        admin.post("/api/stops", {"toolId": "book"})
    user.post(f"/api/runs/{run['id']}/resume")

    assert answers(user, run) == [{"a": {"action": "cancel"} if stopped else TWO_SEATS}]


def test_a_continuation_whose_result_is_lost_is_an_unknown_outcome(user, booking, tmp_path, mark):
    with AskingServer(tmp_path / "log") as fragile:
        booking(fragile, die=True)
        user.answer(*asked(user, run := user.run()), fields={"seats": 2})

        assert [surface["kind"] for surface in asked(user, run)] == ["outcome_unknown"]
        assert len(fragile.keys(mark)) == 2


def test_a_held_question_counts_toward_no_time_limit(admin, user, booking, handshake):
    booking(handshake)
    for window in windows(2):
        limit = {"timeoutSeconds": window.seconds}
        admin.patch("/api/tools/book", limit)
        admin.patch("/api/agents/agent", {"limits": limit})
        with window:
            (surface,) = asked(user, run := user.run())

            time.sleep(held := window.seconds + 0.2)
            window.leave_out(held)
            user.answer(surface, fields={"seats": 2})

            assert answers(user, run) == [{"a": TWO_SEATS}]
            assert user.wait(run)["status"] == "completed"


@pytest.mark.parametrize("category", ["write", "read-only"])
def test_cancelling_the_run_tells_the_tool_and_keeps_its_result(user, booking, handshake, category):
    booking(handshake, tool={"category": category})
    run = user.run()

    user.post(f"/api/runs/{run['id']}/cancel")

    assert answers(user, run) == [{"a": {"action": "cancel"}}]
    assert user.wait(run)["status"] == "cancelled"


def test_calls_on_one_connection_each_get_their_own_answer(user, booking, handshake):
    booking(handshake)
    runs = {seats: user.run() for seats in (1, 2)}

    for seats in (2, 1):
        user.answer(*asked(user, runs[seats]), fields={"seats": seats})
        assert answers(user, runs[seats])[0]["a"]["content"] == {"seats": seats}


def until_in_doubt(user, run):
    with user.follow(run) as events:
        shown = (e["content"]["surface"] for e in events if e["type"] == "ACTIVITY_SNAPSHOT")
        next(surface for surface in shown if surface["kind"] == "outcome_unknown")


def test_a_server_that_dies_takes_its_question_with_it(user, booking, tmp_path):
    with AskingServer(tmp_path / "log", "--handshake") as fragile:
        booking(fragile)
        (surface,) = asked(user, run := user.run())

    until_in_doubt(user, run)
    user.answer(surface, fields={"seats": 2}, expect=409)


def test_after_a_crash_a_returned_question_stands_and_a_held_one_is_withdrawn(
    booking, stateless, handshake, tmp_path
):
    with (
        Program("serve", "--data-dir", tmp_path / "data") as program,
        connected(program.url, program.token) as operator,
    ):
        durable, held = operator.tenant(), operator.tenant()
        booking(stateless, admin=durable)
        booking(handshake, admin=held)
        durable_run, held_run = durable.run(), held.run()
        (withdrawn,) = held.pending(held_run)

        program.kill()
        program.start()

        durable.answer(*durable.pending(durable_run), fields={"seats": 2})
        assert answers(durable, durable_run) == [{"a": TWO_SEATS}]
        until_in_doubt(held, held_run)
        held.answer(withdrawn, fields={"seats": 2}, expect=409)


def test_the_terminal_gives_a_standing_approval(admin, user, booking, stateless):
    policy = {"name": "desk", "approvers": {"users": ["approver"]}, "allowStanding": True}
    approver = admin.user("approver")
    admin.post("/api/approval-policies", policy)
    booking(stateless, [], grant={"approvalPolicy": "desk"})
    (surface,) = asked(user, user.run())

    terminal(approver, "approve", surface["id"], "--standing")

    assert [each["toolName"] for each in approver.items("/api/standing-approvals")] == ["book"]
