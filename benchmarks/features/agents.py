"""The agents and the embedding model that the features call. They answer at once."""

import json
from array import array
from base64 import b64encode
from random import Random
from typing import Any
from uuid import uuid4

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

DIMENSIONS = 1536


def _stream(*events: dict[str, Any]) -> Response:
    frames = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return Response(frames, media_type="text/event-stream")


async def _scripted(request: Request) -> Response:
    """Makes the calls that the last message lists as JSON, all at once. Else it repeats it."""
    body = await request.json()
    last, run = body["messages"][-1], {"threadId": body["threadId"], "runId": body["runId"]}
    steps = [{"type": "TEXT_MESSAGE_CHUNK", "messageId": uuid4().hex, "delta": last["content"]}]
    if last["role"] == "user" and last["content"].startswith("[["):
        steps = [
            {
                "type": "TOOL_CALL_CHUNK",
                "toolCallId": uuid4().hex,
                "toolCallName": name,
                "delta": json.dumps(arguments),
            }
            for name, arguments in json.loads(last["content"])
        ]
    elif errors := [message["error"] for message in body["messages"] if message.get("error")]:
        return _stream({"type": "RUN_STARTED", **run}, {"type": "RUN_ERROR", "message": errors[0]})
    return _stream({"type": "RUN_STARTED", **run}, *steps, {"type": "RUN_FINISHED", **run})


async def _card(request: Request) -> Response:
    interface = {"url": "/a2a", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    return JSONResponse({"supportedInterfaces": [interface], "capabilities": {"streaming": True}})


async def _remote(request: Request) -> Response:
    """Repeats the message, over A2A."""
    call = await request.json()
    id, parts = uuid4().hex, call["params"]["message"]["parts"]
    task = {"taskId": id, "contextId": id}
    results = [
        {"task": {"id": id, "contextId": id, "status": {"state": "TASK_STATE_WORKING"}}},
        {"artifactUpdate": {**task, "artifact": {"artifactId": "reply", "parts": parts[:1]}}},
        {"statusUpdate": {**task, "status": {"state": "TASK_STATE_COMPLETED"}}},
    ]
    return _stream(*({"jsonrpc": "2.0", "id": call["id"], "result": each} for each in results))


def _vector(text: str) -> str:
    """Encodes a vector as OpenAI does for its own client, which asks for base64."""
    return b64encode(array("f", list(Random(text).randbytes(DIMENSIONS)))).decode()


async def _embeddings(request: Request) -> Response:
    body = await request.json()
    assert body["encoding_format"] == "base64"
    data = [
        {"object": "embedding", "index": index, "embedding": _vector(text)}
        for index, text in enumerate(body["input"])
    ]
    usage = {"prompt_tokens": len(data), "total_tokens": len(data)}
    return JSONResponse({"object": "list", "model": body["model"], "data": data, "usage": usage})


ROUTES = [
    Route("/scripted", _scripted, methods=["POST"]),
    Route("/a2a/.well-known/agent-card.json", _card),
    Route("/a2a", _remote, methods=["POST"]),
    Route("/v1/embeddings", _embeddings, methods=["POST"]),
]
