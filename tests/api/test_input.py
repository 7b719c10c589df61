"""What a run may be started with."""

from tests.support.agents import say

PIXEL = {"type": "image", "source": {"type": "data", "value": "AAAA", "mimeType": "image/png"}}


def test_content_parts_reach_the_agent_in_their_1_0_form(user, add_agent):
    agent = add_agent(say("A pixel"))
    text = {"type": "text", "text": "What is this?"}
    old = {"type": "binary", "mimeType": "image/png", "data": "AAAA"}

    run = user.run([text, PIXEL, old])

    assert run["input"] == agent.requests[0]["messages"][0]["content"] == [text, PIXEL, PIXEL]
