"""What MockPlatform offers a test, beyond what the real orchestrator does."""

import asyncio
import re
import subprocess
import sys
import traceback

import pytest

from agentic_sdk import (
    AgenticAgent,
    ConflictError,
    NotFoundError,
    ToolRequirement,
    done,
    request_tools,
    text_surface,
    tool_call,
)
from agentic_sdk.testing import MockPlatform
from tests.support.paths import ROOT

PAGE = ROOT / "docs/how-to/testing-agents.md"


class CallsEachWord(AgenticAgent):
    async def on_turn(self, request):
        if request.turn_number:
            return done(" ".join(result.output for result in request.tool_results))
        words = request.messages[-1].content.split()
        if words == ["ask"]:
            return text_surface("Your name?")
        if words == ["crash"]:
            return {}["missing"]
        return request_tools("Working.", tool_calls=[tool_call(word) for word in words])


@pytest.fixture
def platform():
    return MockPlatform(CallsEachWord())


async def test_an_exception_reaches_the_test_with_its_traceback(platform):
    with pytest.raises(KeyError, match="missing") as raised:
        await platform.send_message("crash")
    assert traceback.extract_tb(raised.tb)[-1].line == 'return {}["missing"]'


async def test_a_handlers_assertion_fails_the_test_and_not_just_the_call(platform):
    def check(arguments):
        assert "city" in arguments

    platform.register_tool("weather", check)
    with pytest.raises(AssertionError, match="city"):
        await platform.send_message("weather")
    assert [call.error for call in platform.calls] == ["cancelled"]


async def test_a_tool_needs_approval_if_the_agent_declares_so(platform):
    platform.agent.required_tools = [
        ToolRequirement(tool_id="pay", conditions={"approvalPolicy": "finance"}),
        ToolRequirement(tool_id="look"),
    ]
    for name in ("pay", "look"):
        platform.register_tool(name, lambda _: "done")

    await platform.send_message("pay look")

    assert [surface.call.name for surface in platform.pending] == ["pay"]


async def test_approving_when_nothing_waits_names_the_call_that_failed(platform):
    await platform.send_message("pay")

    with pytest.raises(NotFoundError, match="pay failed with unknown_tool"):
        await platform.approve()


async def test_async_handlers_run_side_by_side(platform):
    both = asyncio.Barrier(2)

    async def meet(_):
        await both.wait()
        return ["met"]

    platform.register_tool("Meet up", meet)
    async with asyncio.timeout(30):
        assert await platform.send_message("Meet_up Meet_up") == '["met"] ["met"]'


async def test_each_of_several_approvals_is_answered_by_name(platform):
    platform.register_tool("pay", lambda _: "paid", require_approval=True)
    assert await platform.send_message("pay pay") == "Working."
    first, second = platform.pending
    with pytest.raises(NotFoundError, match="2 surfaces are pending"):
        await platform.approve()

    await platform.approve(second)
    assert [call.status for call in platform.calls] == ["waiting", "succeeded"]
    with pytest.raises(ConflictError):
        await platform.approve(second)
    assert (await platform.reject(first)).endswith("}} paid")
    assert [call.error for call in platform.calls] == ["rejected", None]


async def test_a_question_can_be_read(platform):
    await platform.send_message("ask", session_id="mine")
    (surface,) = platform.pending
    assert (surface.kind, surface.session_id, surface.prompt) == ("agent", "mine", "Your name?")
    components = surface.envelopes[1]["updateComponents"]["components"]
    assert "TextField" in [each["component"] for each in components]
    assert [message.content for message in platform.messages("mine")] == ["ask"]
    assert platform.messages() == []


def test_the_manuals_tests_pass(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    (tmp_path / "test_page.py").write_text(blocks[0])
    command = [sys.executable, "-m", "pytest", "-q", "-W", "error"]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "2 passed" in finished.stdout, finished.stdout
