"""What a session's next run gets of the state, on each path to the agent."""

import pytest

from agentic_sdk import done, text_surface
from tests.sdk.served import install, served  # noqa: F401


@pytest.fixture(params=["called", "over-a2a"])
def path(request):
    return request.param


def test_done_keeps_what_the_run_began_with(user, install):  # noqa: F811
    async def on_turn(request):
        match request.messages[-1].content:
            case "Remember":
                return done("Noted.", state_patch={"name": "Ada", "phase": "idle"})
            case "Ask":
                return text_surface("Sure?", state_patch={"phase": "asking", "draft": 1})
        return done("bye")

    agent = install(on_turn)
    user.run("Remember", sessionId="talk")
    (surface,) = user.pending(asking := user.run("Ask", sessionId="talk"))
    agent.restart()
    user.answer(surface, value="Yes")
    user.ended(asking)
    user.run("Again", sessionId="talk")

    seen = [
        {key: value for key, value in request.context.items() if key in ("name", "phase", "draft")}
        for request in agent.requests
    ]
    assert seen[2:] == [
        {"name": "Ada", "phase": "asking", "draft": 1},
        {"name": "Ada", "phase": "idle"},
    ]
