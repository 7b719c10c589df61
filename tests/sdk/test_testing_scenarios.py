"""One set of scenarios, which MockPlatform and the real orchestrator must play out alike."""

import json
from contextlib import ExitStack

import pytest
from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent

from agentic_sdk import (
    AgentError,
    AgenticAgent,
    PlatformClient,
    PlatformError,
    create_server,
    done,
    picker_surface,
    request_tools,
    tool_call,
)
from agentic_sdk.testing import MockPlatform, RunFailedError
from agentic_sdk.wire import to_wire
from tests.support.serving import serve_in_thread

MAX_STEPS = 4
SCHEMA = {"type": "object", "properties": {"cents": {"type": "integer"}}, "required": ["cents"]}
NEEDS_APPROVAL = {"quote": False, "balance": False, "broken": False, "refund": True, "close": True}
EDITABLE = "refund"
ran = []


def run_tool(name, cents):
    ran.append((name, cents))
    if name == "broken":
        raise RuntimeError("The ledger is closed.")
    return {"left": cents} if name == "balance" else f"{name} of {cents}"


class Scripted(AgenticAgent):
    """Takes one step for each turn of a run, and keeps what it was asked."""

    def __init__(self, steps):
        self.steps, self.requests = steps, []

    async def on_turn(self, request):
        self.requests.append(request)
        step = self.steps[min(request.turn_number, len(self.steps) - 1)]
        return step(request) if callable(step) else step

    @property
    def results(self):
        return self.requests[-1].tool_results


class Mock:
    def start(self, agent):
        self.platform = MockPlatform(agent, max_steps=MAX_STEPS)
        for name, needs_approval in NEEDS_APPROVAL.items():
            self.platform.register_tool(
                name,
                lambda arguments, name=name: run_tool(name, **arguments),
                input_schema=SCHEMA,
                require_approval=needs_approval,
                allow_edit=name == EDITABLE,
            )

    async def add_skill(self, name, instructions):
        self.platform.add_skill(name, instructions)

    async def say(self, text, session="one"):
        return await self.platform.send_message(text, session_id=session)

    async def pending(self):
        return [surface.kind for surface in self.platform.pending]

    async def answer(self, **context):
        return await self.platform.answer(context)


class Real:
    def __init__(self, admin, client, stack):
        self.admin, self.client, self.stack = admin, client, stack

    def start(self, agent):
        url = self.stack.enter_context(serve_in_thread(create_server(agent)))
        fields = {"agUiUrl": f"{url}/ag-ui", "limits": {"maxSteps": MAX_STEPS}}
        self.admin.post("/api/agents", {"name": "agent", **fields})
        approvers = {"users": [self.admin.get("/api/me")["id"]]}
        policy = {"approvers": approvers, "excludeRequester": False, "allowEdit": True}
        self.admin.post("/api/approval-policies", {"name": "editors", **policy})
        for name, needs_approval in NEEDS_APPROVAL.items():
            self.admin.tool(name, server="till", inputSchema=SCHEMA)
            edits = {"approvalPolicy": "editors"} if name == EDITABLE else {}
            self.admin.grant(name, requireApproval=needs_approval, **edits)

    async def add_skill(self, name, instructions):
        skill = await self.client.create_skill({"name": name, "instructions": instructions})
        await self.client.assign_skill(agent_id="agent", skill_id=skill["id"])

    async def say(self, text, session="one"):
        body = {"agentId": "agent", "input": text, "sessionId": session}
        self.run = await self.client.post("/api/runs", body)
        return self._outcome()

    async def pending(self):
        return [surface["kind"] for surface in self.admin.pending(self.run)]

    async def answer(self, **context):
        (surface,) = self.admin.pending(self.run)
        await self.client.answer(surface["id"], context)
        return self._outcome()

    def _outcome(self):
        run = self.admin.wait(self.run)
        if error := run.get("error"):
            raise RunFailedError(error["message"], code=error["code"])
        return run.get("output")


@pytest.fixture(scope="module")
def till():
    server = MCPServer("till", log_level="WARNING")

    def handler(name):
        def handle(cents: int) -> CallToolResult:
            try:
                result = run_tool(name, cents)
            except RuntimeError as error:
                return CallToolResult(content=[TextContent(text=str(error))], is_error=True)
            if isinstance(result, dict):
                return CallToolResult(content=[], structured_content=result)
            return CallToolResult(content=[TextContent(text=result)])

        return handle

    for name in NEEDS_APPROVAL:
        server.add_tool(handler(name), name=name)
    with serve_in_thread(server.streamable_http_app()) as url:
        yield f"{url}/mcp"


@pytest.fixture
def real_admin(operator, till):
    admin = operator.tenant()
    admin.post("/api/mcp-servers", {"name": "till", "url": till})
    return admin


@pytest.fixture(params=["mock", "real"])
def maybe_admin(request):
    return request.getfixturevalue("real_admin") if request.param == "real" else None


@pytest.fixture
async def platform(maybe_admin):
    ran.clear()
    if maybe_admin is None:
        yield Mock()
        return
    async with PlatformClient(maybe_admin.url, token=maybe_admin.token) as client:
        with ExitStack() as stack:
            yield Real(maybe_admin, client, stack)


@pytest.fixture
def start(platform):
    def start(*steps):
        agent = Scripted(steps)
        platform.start(agent)
        return agent

    return start


def calling(*names, cents=5, **options):
    calls = [tool_call(name, {"cents": cents}) for name in names]
    return request_tools("One moment.", tool_calls=calls, **options)


def said(request):
    return [(message.role, message.content) for message in request.messages]


def message_of(result):
    return json.loads(result.output)["error"]["message"]


async def refusal(attempt):
    with pytest.raises(PlatformError) as raised:
        await attempt
    return raised.value


async def test_results_and_failures_come_in_the_order_of_their_calls(platform, start):
    calls = [tool_call(name, {"cents": 5}) for name in ("quote", "balance", "broken", "absent")]
    calls.append(tool_call("quote", {"cents": "five"}))
    agent = start(request_tools("Looking.", tool_calls=calls), done("First.", "Last."))
    assert await platform.say("Go") == "Last."

    quote, balance, *failed = agent.results
    assert [result.tool_call_id for result in agent.results] == [call.id for call in calls]
    assert (quote.name, quote.output, quote.structured) == ("quote", "quote of 5", None)
    assert (balance.output, balance.structured, balance.error) == ('{"left":5}', {"left": 5}, None)
    assert failed[0].output == '{"error":{"code":"tool_error","message":"The ledger is closed."}}'
    assert [(result.error, message_of(result)) for result in failed[1:]] == [
        ("unknown_tool", "There is no tool named 'absent'. Call one that is offered."),
        (
            "invalid_arguments",
            "The arguments do not fit the schema of 'quote'. "
            '/cents: the value is not of type "integer"',
        ),
    ]
    assert sorted(ran) == [("balance", 5), ("broken", 5), ("quote", 5)]
    assert agent.requests[1].messages[1].tool_calls == calls
    offered = {tool.name: tool.parameters for tool in agent.requests[0].tools}
    assert offered == dict.fromkeys(NEEDS_APPROVAL, SCHEMA)


async def test_history_and_state_carry_within_a_session_and_no_further(platform, start):
    agent = start(calling("quote", state_patch={"a": 1}), done("Done.", state_patch={"b": 2}))
    for text, session in [("One", "one"), ("Two", "one"), ("Three", "other")]:
        await platform.say(text, session)

    assert [request.turn_number for request in agent.requests] == [0, 1] * 3
    states = ["".join(sorted(request.context.keys() & {"a", "b"})) for request in agent.requests]
    assert states == ["", "a", "b", "ab", "", "a"]
    assert said(agent.requests[2]) == [
        ("user", "One"),
        ("assistant", "One moment."),
        ("tool", "quote of 5"),
        ("assistant", "Done."),
        ("user", "Two"),
    ]
    assert agent.requests[2].tool_results == []
    assert (agent.requests[4].session_id, said(agent.requests[4])) == ("other", [("user", "Three")])


async def test_a_bare_done_keeps_what_the_run_began_with_and_drops_its_patches(platform, start):
    def first(request):
        if request.messages[-1].content == "Remember":
            return done("Noted.", state_patch={"name": "Ada", "phase": "idle"})
        return calling("quote", state_patch={"phase": "quoting", "draft": 1})

    agent = start(first, done("bye"))
    for text in ("Remember", "Quote", "Quote"):
        await platform.say(text)

    context = agent.requests[3].context
    assert (context.get("name"), context.get("phase"), "draft" in context) == ("Ada", "idle", False)


async def test_a_call_waits_for_approval_and_keeps_its_session_busy(platform, start):
    agent = start(calling("refund"), done("Refunded."))
    await platform.say("Go")
    assert (await platform.pending(), ran) == (["tool_approval"], [])
    assert (await refusal(platform.say("Again"))).code == "session_busy"
    assert (await refusal(platform.answer(confirmed="yes"))).code == "invalid"

    assert await platform.answer(confirmed=True) == "Refunded."
    assert (await platform.pending(), ran) == ([], [("refund", 5)])
    assert said(agent.requests[-1])[2:] == [("tool", "refund of 5")]


async def test_a_rejected_call_never_runs_and_its_neighbour_does(platform, start):
    agent = start(calling("refund", "quote"), done("Sorry."))
    await platform.say("Go")
    assert await platform.answer(confirmed=False, reason="Too much") == "Sorry."
    assert [result.error for result in agent.results] == ["rejected", None]
    assert message_of(agent.results[0]).endswith(" rejected refund. Reason: Too much")
    assert ran == [("quote", 5)]


async def test_an_edit_is_checked_and_the_agent_is_told_of_it(platform, start):
    agent = start(calling("refund"), done("Refunded."))
    await platform.say("Go")
    unfit = await refusal(platform.answer(confirmed=True, editedArgs={}))
    assert (unfit.code, unfit.status) == ("invalid_arguments", 422)

    await platform.answer(confirmed=True, editedArgs={"cents": 3})
    assert ran == [("refund", 3)]
    assert agent.results[0].output == (
        'An approver replaced your arguments with {"cents":3}. '
        "Do not try the original ones again.\nrefund of 3"
    )


async def test_an_edit_is_refused_unless_it_is_allowed(platform, start):
    start(calling("close"), done("Closed."))
    await platform.say("Go")
    refused = await refusal(platform.answer(confirmed=True, editedArgs={"cents": 3}))
    assert (refused.code, refused.status, ran) == ("edit_not_allowed", 422, [])

    assert await platform.answer(confirmed=True) == "Closed."
    assert ran == [("close", 5)]


async def test_an_answer_reaches_the_next_turn_alone(platform, start):
    question = picker_surface("Which?", ["red", "blue"], state_patch={"phase": "asked"})
    agent = start(question, calling("quote"), done("Painted."))
    await platform.say("Go")
    assert await platform.pending() == ["agent"]
    assert await platform.answer(selected=["blue"]) == "Painted."

    _, answered, after = agent.requests
    response = answered.context["hitl_response"]
    assert response.keys() == {"action", "dataModel", "respondedBy", "respondedAt"}
    assert response["action"] == {
        "kind": "event",
        "name": "urn:a2ui:submit",
        "context": {"selected": ["blue"]},
    }
    assert [message.role for message in answered.messages] == ["user", "user"]
    assert after.context == {"phase": "asked", "_ag_ui_invocation": True}


async def test_a_run_stops_at_its_step_limit_and_leaves_no_state(platform, start):
    agent = start(lambda _: calling("quote", state_patch={"looping": True}))
    failure = await refusal(platform.say("Go"))
    assert (failure.code, len(agent.requests), len(ran)) == ("budget_exceeded", 4, 4)
    assert failure.detail.partition(" Before it failed")[0] == (
        "The run reached maxSteps (4). Raise it in the agent's `limits` if that is too low."
    )

    agent.steps = [done("Better.")]
    assert await platform.say("Again") == "Better."
    assert "looping" not in agent.requests[-1].context
    roles = [message.role for message in agent.requests[-1].messages]
    assert roles == ["user", *["assistant", "tool"] * 4, "user"]


@pytest.mark.parametrize(
    ("step", "code", "words"),
    [
        (None, "agent_error", "The agent failed (agent_error): on_turn must return"),
        (
            request_tools(tool_calls=[tool_call("quote", {"cents": 1}, id="same")] * 2),
            "agent_protocol_error",
            "two tool calls in one step have the id 'same'",
        ),
    ],
    ids=["returns nothing", "repeats an id"],
)
async def test_an_unusable_response_fails_the_run(platform, start, step, code, words):
    start(step)
    failure = await refusal(platform.say("Go"))
    assert (failure.code, ran) == (code, [])
    assert words in failure.detail


async def test_a_turn_that_raises_leaves_none_of_its_text_behind(platform, start):
    def fail(request):
        request.stream("Half a")
        raise AgentError("No stock.")

    agent = start(fail)
    with pytest.raises((AgentError, RunFailedError), match="No stock"):
        await platform.say("Go")
    agent.steps = [done()]
    assert await platform.say("Again") == ""
    assert said(agent.requests[-1]) == [("user", "Go"), ("user", "Again")]


async def test_a_skill_reaches_the_agent(platform, start):
    agent = start(done("Hi"))
    await platform.add_skill("manners", "Say please.")
    await platform.say("Go")
    assert [to_wire(skill) for skill in agent.requests[0].skills] == [
        {"name": "manners", "version": 1, "instructions": "Say please."}
    ]
