"""Serves A2A 1.0 and 0.3 over JSON-RPC. Each caller sees only its own tasks."""

from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass
from typing import NoReturn

from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers import RequestHandler
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    SendMessageRequest,
    SubscribeToTaskRequest,
    Task,
    TaskState,
)
from a2a.utils.errors import (
    InvalidParamsError,
    PushNotificationNotSupportedError,
    TaskNotCancelableError,
    UnsupportedOperationError,
)
from fastapi import Request, Response

from agentic_sdk.agent import AgenticAgent
from agentic_sdk.conversation import Conversation
from agentic_sdk.server.a2a_input import IncomingMessage
from agentic_sdk.server.a2a_store import Owner, TaskStore
from agentic_sdk.server.a2a_task import LiveTask
from agentic_sdk.server.a2a_worker import TaskWorker
from agentic_sdk.turns import new_id


class Endpoint:
    def __init__(self, agent: AgenticAgent, mcp_url: str | None):
        """A verified caller's tool calls always go to `mcp_url`, whatever its message says."""
        self.agent, self.mcp_url, self.tasks = agent, mcp_url, TaskStore()

    async def respond(self, request: Request, body: bytes, user_id: str | None) -> Response:
        async def receive() -> dict[str, object]:
            return {"type": "http.request", "body": body}

        handler = _Handler(self, request.headers, user_id)
        dispatcher = JsonRpcDispatcher(handler, enable_v0_3_compat=True)
        return await dispatcher.handle_requests(Request(request.scope, receive))


@dataclass
class _Handler(RequestHandler):
    endpoint: Endpoint
    headers: Mapping[str, str]
    user_id: str | None

    async def on_message_send(self, params: SendMessageRequest, context: ServerCallContext) -> Task:
        task = self._start(params)
        if not params.configuration.return_immediately:
            async for _ in task.follow():
                pass
        wanted = params.configuration
        return task.snapshot(wanted.history_length if wanted.HasField("history_length") else None)

    async def on_message_send_stream(
        self, params: SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        async for event in self._start(params).follow():
            yield event

    async def on_subscribe_to_task(
        self, params: SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        task = self.endpoint.tasks.get(self._owner, params.id)
        if task.has_ended:
            raise UnsupportedOperationError("The task has ended. Get it.")
        async for event in task.follow():
            yield event

    async def on_get_task(self, params: GetTaskRequest, context: ServerCallContext) -> Task:
        task = self.endpoint.tasks.get(self._owner, params.id)
        return task.snapshot(params.history_length if params.HasField("history_length") else None)

    async def on_cancel_task(self, params: CancelTaskRequest, context: ServerCallContext) -> Task:
        task = self.endpoint.tasks.get(self._owner, params.id)
        if task.has_ended:
            raise TaskNotCancelableError("The task has ended.")
        task.set_status(TaskState.TASK_STATE_CANCELED)
        if task.working:
            task.working.cancel()
        return task.snapshot()

    async def _refuse_push(self, params: object, context: ServerCallContext) -> NoReturn:
        raise PushNotificationNotSupportedError("Subscribe to the task instead.")

    on_create_task_push_notification_config = on_get_task_push_notification_config = _refuse_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _refuse_push

    async def on_list_tasks(self, params: object, context: ServerCallContext) -> NoReturn:
        raise UnsupportedOperationError("A task is shown only to a caller who has its id.")

    async def on_get_extended_agent_card(
        self, params: object, context: ServerCallContext
    ) -> NoReturn:
        raise UnsupportedOperationError("This agent has only its ordinary card.")

    @property
    def _owner(self) -> Owner:
        return self.user_id, self.headers.get("authorization")

    def _start(self, params: SendMessageRequest) -> LiveTask:
        incoming = IncomingMessage(params.message)
        task = self._resumed(incoming) if incoming.message.task_id else self._new(incoming)
        self.endpoint.tasks.admit(self._owner, task)
        mcp_url = incoming.governance.mcp_url if self.user_id is None else self.endpoint.mcp_url
        TaskWorker(self.endpoint.agent, task, incoming, self.headers, self.user_id, mcp_url).start()
        return task

    def _new(self, incoming: IncomingMessage) -> LiveTask:
        context_id = incoming.message.context_id
        before = self.endpoint.tasks.last_reply_in(self._owner, context_id)
        conversation = incoming.opening(before.conversation if before else Conversation())
        # Two callers may invent the same context id, so only ids that we issued keep a history.
        remembered = before is not None or not context_id
        return LiveTask(new_id(), context_id or new_id(), conversation, remembered=remembered)

    def _resumed(self, incoming: IncomingMessage) -> LiveTask:
        tasks, id, context_id = (
            self.endpoint.tasks,
            incoming.message.task_id,
            incoming.message.context_id,
        )
        carried = incoming.continuation()
        if carried and not tasks.has(self._owner, id):
            return LiveTask(id, context_id or new_id(), incoming.resuming(carried), resumed=True)
        paused = tasks.get(self._owner, id)
        if paused.status.state != TaskState.TASK_STATE_INPUT_REQUIRED:
            raise UnsupportedOperationError("The task asks for no input. Send no `taskId`.")
        if context_id not in ("", paused.context_id):
            raise InvalidParamsError(f"That task belongs to the context {paused.context_id}.")
        conversation = incoming.resuming(carried or paused.conversation)
        return LiveTask(
            id, paused.context_id, conversation, paused.history, paused.remembered, resumed=True
        )
