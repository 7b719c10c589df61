"""Scripted A2A agents, each on a real server of the A2A SDK.

Each message consumes the agent's next step, and the last step repeats. A step is any of these, or
a list of them: a `Gate`, or an asynchronous function of the `Turn`.
"""

import asyncio
import json
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass

from a2a.helpers.proto_helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, Message, Part, Task, TaskState
from google.protobuf.json_format import MessageToDict, ParseDict
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.support.agents import GOVERNANCE, Gate
from tests.support.serving import serve_in_thread


@dataclass
class Turn:
    message: dict
    headers: dict
    task: TaskUpdater

    @property
    def text(self):
        return self.message["parts"][0]["text"]

    @property
    def governance(self):
        return self.message["metadata"][GOVERNANCE]


def _parts(parts):
    return [ParseDict({"text": p} if isinstance(p, str) else p, Part()) for p in parts]


def status(state, /, *parts, **governance):
    async def step(turn):
        metadata = {GOVERNANCE: governance} if governance else None
        message = turn.task.new_agent_message(_parts(parts), metadata)
        state_number = TaskState.Value(f"TASK_STATE_{state}")
        await turn.task.update_status(state_number, message if parts or governance else None)

    return step


def done(*parts, **governance):
    return status("COMPLETED", *parts, **governance)


def ask(*parts, **governance):
    return status("INPUT_REQUIRED", *parts, **governance)


def artifact(*parts, id="result", append=False):
    return lambda turn: turn.task.add_artifact(_parts(parts), id, append=append)


async def echo(turn):
    await done(turn.text)(turn)


async def reply_directly(turn):
    """A message, and no task."""
    reply = Message(message_id="reply", role="ROLE_AGENT", parts=_parts([turn.text]))
    reply.context_id = turn.task.context_id
    await turn.task.event_queue.enqueue_event(reply)


class AnyTaskStore(InMemoryTaskStore):
    """For an agent that keeps nothing: it accepts a task id that it does not know."""

    def __init__(self, turns):
        super().__init__()
        self._turns = turns

    async def get(self, task_id, context):
        known = await super().get(task_id, context)
        for turn in () if known else self._turns:
            if turn.task.task_id == task_id:
                paused = {"state": "TASK_STATE_INPUT_REQUIRED"}
                return Task(id=task_id, context_id=turn.task.context_id, status=paused)
        return known


class RemoteAgent(AgentExecutor):
    def __init__(self, *steps, version="1.0", streams=True, card_url=None):
        self.turns, self.methods = [], []
        self.mishaps = []
        """One for each message to come: a response, "cut_before", "cut_during" or "cut_after"."""
        self.cancelled = Gate()
        self.cancelled.open()
        self.store = InMemoryTaskStore()
        self.url = None
        self._steps, self._version, self._streams = steps, version, streams
        self._card_url = card_url
        self._running = ExitStack()

    def start(self):
        """On the same port as before, with nothing of its past but `store`."""
        port = int(self.url.rpartition(":")[2]) if self.url else 0
        self._app = Starlette(lifespan=self._lifespan)

        async def app(scope, receive, send):
            await self._serve(scope, receive, send)

        self.url = self._running.enter_context(serve_in_thread(app, port))
        rpc = self._card_url or f"{self.url}/rpc"
        common = {"name": "remote", "capabilities": {"streaming": self._streams}}
        interface = {"url": rpc, "protocol_binding": "JSONRPC", "protocol_version": self._version}
        card = AgentCard(supported_interfaces=[interface], **common)
        self._handler = DefaultRequestHandler(self, self.store, card)
        is_old = self._version == "0.3"
        old_card = JSONResponse({"url": rpc, "protocolVersion": "0.3.0", **common})
        self._app.routes.extend(
            [Route("/.well-known/agent.json", old_card)]
            if is_old
            else create_agent_card_routes(card)
        )
        self._app.routes.extend(create_jsonrpc_routes(self._handler, "/rpc", None, is_old))
        return self

    @property
    def routes(self):
        return self._app.routes

    def stop(self):
        self._running.close()

    async def execute(self, context, event_queue):
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        turn = Turn(MessageToDict(context.message), context.call_context.state["headers"], task)
        step = self._steps[min(len(self.turns), len(self._steps) - 1)]
        self.turns.append(turn)
        if step is not reply_directly:
            if not context.current_task:
                await event_queue.enqueue_event(new_task_from_user_message(context.message))
            await task.start_work()
        for part in step if isinstance(step, list) else [step]:
            await (part.hold() if isinstance(part, Gate) else part(turn))

    async def cancel(self, context, event_queue):
        await self.cancelled.hold()
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()

    @asynccontextmanager
    async def _lifespan(self, _app):
        yield
        await self._handler.aclose()

    async def _serve(self, scope, receive, send):
        if scope.get("method") != "POST":
            return await self._app(scope, receive, send)
        body, more = b"", True
        while more:
            chunk = await receive()
            body, more = body + chunk.get("body", b""), chunk.get("more_body")
        call, unread = json.loads(body), [{"type": "http.request", "body": body}]
        self.methods.append(call["method"])
        mishap = self.mishaps.pop(0) if self.mishaps and "message" in call["params"] else None
        cut = asyncio.Event()

        async def receive_again():
            return unread.pop() if unread else await receive()

        async def send_until_cut(message):
            if "body" not in message or (mishap == "cut_during" and not cut.is_set()):
                await send(message)
            if "body" in message:
                cut.set()

        if callable(mishap):
            return await mishap(scope, receive_again, send)
        if mishap is None:
            return await self._app(scope, receive_again, send)
        if mishap == "cut_before":
            return await send({"type": "http.response.start", "status": 200})
        # Returning from an unfinished response makes the server drop the connection.
        serving = asyncio.create_task(self._app(scope, receive_again, send_until_cut))
        await cut.wait()
        serving.cancel()
        return None
