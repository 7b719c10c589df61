"""The AG-UI agent behind the A2A TCK, which picks a behaviour by the start of a message's id.

AG-UI has no event for a file, so it delegates those to an A2A agent.
"""

import asyncio

from tests.support.a2a_agents import artifact, done
from tests.support.agents import call, fail, interrupt, say

MAKE_FILE = [artifact({"raw": "aGk=", "filename": "output.txt", "mediaType": "text/plain"}), done()]
_ASK_FOR_FILE = call("invoke_agent", {"agentId": "files", "message": "Make a file"})


async def _slowly(_body):
    await asyncio.sleep(4)
    yield say("Done")


BEHAVIOURS = {
    "tck-input-required": interrupt("What next?", reason="input_required"),
    "tck-reject-task": fail("rejected"),
    "tck-artifact-text": say("Generated text content"),
    "tck-artifact-file": _ASK_FOR_FILE,
    "tck-artifact-data": say('{"key": "value", "count": 42}'),
    "tck-stream-artifact-file": _ASK_FOR_FILE,
    "tck-stream-artifact-text": say("Streamed text content"),
    "tck-stream-artifact-chunked": say("chunk-1 ", "chunk-2"),
    "test-resubscribe-message-id": _slowly,
}


def step(body):
    if body["messages"][-1]["role"] == "tool":
        return []
    if body.get("resume"):
        (response,) = body["resume"][0]["metadata"].values()
        id = response["messageId"]
    else:
        id = body["messages"][-1]["id"]
    chosen = (behaviour for start, behaviour in BEHAVIOURS.items() if id.startswith(start))
    return [next(chosen, say("Hello from TCK"))]
