"""The AG-UI agent behind the A2A TCK, which picks a behaviour by the start of a message's id."""

import asyncio

from tests.support.agents import fail, interrupt, say


async def _slowly(_body):
    await asyncio.sleep(4)
    yield say("Done")


BEHAVIOURS = {
    "tck-input-required": interrupt("What next?", reason="input_required"),
    "tck-reject-task": fail("rejected"),
    "tck-artifact-text": say("Generated text content"),
    "tck-stream-artifact-text": say("Streamed text content"),
    "tck-stream-artifact-chunked": say("chunk-1 ", "chunk-2"),
    "test-resubscribe-message-id": _slowly,
}


def step(body):
    if body.get("resume"):
        (response,) = body["resume"][0]["metadata"].values()
        id = response["messageId"]
    else:
        id = body["messages"][-1]["id"]
    chosen = (behaviour for start, behaviour in BEHAVIOURS.items() if id.startswith(start))
    return [next(chosen, say("Hello from TCK"))]
