"""Implements the A2A operations with the engine's commands. It keeps no state between requests."""

from collections.abc import AsyncGenerator, AsyncIterator, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers import RequestHandler
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.types import (
    CancelTaskRequest,
    DeleteTaskPushNotificationConfigRequest,
    GetTaskPushNotificationConfigRequest,
    GetTaskRequest,
    ListTaskPushNotificationConfigsRequest,
    ListTaskPushNotificationConfigsResponse,
    ListTasksRequest,
    ListTasksResponse,
    SendMessageRequest,
    SubscribeToTaskRequest,
    Task,
    TaskPushNotificationConfig,
)
from a2a.utils.errors import (
    InvalidParamsError,
    TaskNotCancelableError,
    TaskNotFoundError,
    UnsupportedOperationError,
)
from fastapi import Request, Response
from sqlalchemy import Select, select
from sqlalchemy.orm import undefer
from sse_starlette import EventSourceResponse

from orchestrator.api import long_poll
from orchestrator.api.a2a import errors, input_files, messages, push, streaming, tasks
from orchestrator.api.a2a.messages import IncomingMessage
from orchestrator.api.a2a.push import IncomingConfig
from orchestrator.api.services import Services
from orchestrator.domain.errors import Conflict, OverCapacity
from orchestrator.domain.model import parse_model
from orchestrator.domain.principals import Principal
from orchestrator.domain.runs import Protocol
from orchestrator.engine.commands.start import RunRequest
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces.tables import Surface
from orchestrator.infra.db.database import Tx
from orchestrator.operations.notifications.push.receivers import Receiver

SEND_WAIT_SECONDS = 3600
CANCEL_WAIT_SECONDS = 10

_CONFLICT_MESSAGES = {
    "idempotency_conflict": "That `messageId` was used for another message. Use a new one.",
    "session_busy": "A task is under way in this context. Answer it with its `taskId`, "
    "wait for it, or cancel it.",
}


async def respond(
    services: Services, actor: Principal, agent_id: str, request: Request
) -> Response:
    handler = _Handler(services, actor, agent_id, request)
    response = await JsonRpcDispatcher(handler, enable_v0_3_compat=True).handle_requests(request)
    if isinstance(response, EventSourceResponse):
        # Over 0.3, the SDK would send status 200 before the run has passed the capacity check.
        events = aiter(response.body_iterator)
        response.body_iterator = _prepend(await anext(events), events)
    if handler.refusal:
        raise handler.refusal
    return errors.shorten_error(response)


async def _prepend(first: Any, rest: AsyncIterator[Any]) -> AsyncIterator[Any]:
    yield first
    async for event in rest:
        yield event


@dataclass
class _Handler(RequestHandler):
    services: Services
    actor: Principal
    agent_id: str
    request: Request
    refusal: OverCapacity | None = None

    async def on_message_send(self, params: SendMessageRequest, context: ServerCallContext) -> Task:
        with errors.as_a2a_errors():
            history = _history(params)
            id = await self._accept(params)
            seconds = 0 if params.configuration.return_immediately else SEND_WAIT_SECONDS
            return await self._wait(id, history, tasks.ENDED_OR_WAITING, seconds)

    async def on_message_send_stream(
        self, params: SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with errors.as_a2a_errors():
            history = _history(params)
            run, task = await self._read(await self._accept(params), history)
            yield task
            async for update in streaming.follow(self.services, run, task, tasks.ENDED_OR_WAITING):
                yield update

    async def on_subscribe_to_task(
        self, params: SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with errors.as_a2a_errors():
            run, task = await self._read(params.id, None)
            if run.finished_at:
                raise UnsupportedOperationError(f"The task is already {run.status}. Get it.")
            yield task
            async for update in streaming.follow(self.services, run, task, tasks.ENDED):
                yield update

    async def on_get_task(self, params: GetTaskRequest, context: ServerCallContext) -> Task:
        with errors.as_a2a_errors():
            history = tasks.history_length(params.history_length, params.HasField("history_length"))
            return (await self._read(params.id, history))[1]

    async def on_list_tasks(
        self, params: ListTasksRequest, context: ServerCallContext
    ) -> ListTasksResponse:
        with errors.as_a2a_errors():
            if "\0" in params.context_id:
                raise InvalidParamsError("`contextId` holds a NUL character. Remove it.")
            async with self.services.database.reading() as tx:
                return await tasks.list_tasks(tx, self.services.artifacts, self._runs(), params)

    async def on_cancel_task(self, params: CancelTaskRequest, context: ServerCallContext) -> Task:
        with errors.as_a2a_errors():
            async with self.services.database.reading() as tx:
                run = await self._run(tx, params.id)
            try:
                await self.services.run_control.apply(self.actor, run.id, "cancel")
            except Conflict as ended:
                raise TaskNotCancelableError(ended.detail) from None
            return await self._wait(run.id, None, tasks.ENDED, CANCEL_WAIT_SECONDS)

    async def on_create_task_push_notification_config(
        self, params: TaskPushNotificationConfig, context: ServerCallContext
    ) -> TaskPushNotificationConfig:
        with errors.as_a2a_errors():
            async with self.services.database.reading() as tx:
                run = await self._run(tx, params.task_id)
            return await self._save_push(run.id, IncomingConfig.read(params))

    async def on_get_task_push_notification_config(
        self, params: GetTaskPushNotificationConfigRequest, context: ServerCallContext
    ) -> TaskPushNotificationConfig:
        with errors.as_a2a_errors():
            id = params.id or params.task_id
            if (receiver := (await self._receivers(params.task_id)).get(id)) is None:
                raise TaskNotFoundError(f"The task has no push configuration {id[:128]!r}.")
            return push.shown(params.task_id, id, receiver)

    async def on_list_task_push_notification_configs(
        self, params: ListTaskPushNotificationConfigsRequest, context: ServerCallContext
    ) -> ListTaskPushNotificationConfigsResponse:
        with errors.as_a2a_errors():
            return push.page(await self._receivers(params.task_id), params)

    async def on_delete_task_push_notification_config(
        self, params: DeleteTaskPushNotificationConfigRequest, context: ServerCallContext
    ) -> None:
        with errors.as_a2a_errors():
            async with self.services.database.reading() as tx:
                run = await self._run(tx, params.task_id)
            await self.services.push_configs.delete(self.actor, run.id, params.id or run.id)

    async def on_get_extended_agent_card(
        self, params: object, context: ServerCallContext
    ) -> NoReturn:
        raise UnsupportedOperationError("There is no extended card. The ordinary one says it all.")

    async def _accept(self, params: SendMessageRequest) -> str:
        """Starts or answers a task, and returns its id."""
        if not params.HasField("message"):
            raise InvalidParamsError("Send a `message`.")
        message = params.message
        incoming = IncomingMessage.read(message, (await self.request.json())["params"]["message"])
        config = self._inline_push(params)
        if not message.task_id:
            id = await self._start(incoming, message.context_id)
            if config:
                await self._save_push(id, config)
            return id
        async with self.services.database.reading() as tx:
            run = await self._run(tx, message.task_id)
            surfaces = list(await tx.scalars(select(Surface).filter_by(root_run_id=run.id)))
        if message.context_id not in ("", run.session_id):
            raise InvalidParamsError(f"The task's `contextId` is {run.session_id}. Correct it.")
        submissions = messages.submissions_of(incoming, surfaces)
        if config:
            await self._save_push(run.id, config)
        for surface_id, submission in submissions:
            await self.services.resolver.resolve(self.actor, surface_id, submission)
        return run.id

    def _inline_push(self, params: SendMessageRequest) -> IncomingConfig | None:
        """Checks the configuration first, so that a message with a bad one has no effect."""
        if not params.configuration.HasField("task_push_notification_config"):
            return None
        config = IncomingConfig.read(params.configuration.task_push_notification_config)
        self.services.push_configs.rules.require_permitted(config.receiver.url)
        return config

    async def _save_push(self, task_id: str, config: IncomingConfig) -> TaskPushNotificationConfig:
        # Without an id it takes the task's, so that a repeated request adds no second one.
        id = config.id or task_id
        version = "0.3" if "/" in (await self.request.json())["method"] else "1.0"
        await self.services.push_configs.save(self.actor, task_id, id, config.receiver, version)
        return push.shown(task_id, id, config.receiver)

    async def _receivers(self, task_id: str) -> dict[str, Receiver]:
        async with self.services.database.reading() as tx:
            run = await self._run(tx, task_id)
            return await self.services.push_configs.of_task(tx, self.actor, run)

    async def _start(self, incoming: IncomingMessage, context_id: str) -> str:
        if incoming.actions:
            raise InvalidParamsError("An A2UI action answers a task. Send it with the `taskId`.")
        input = incoming.parts if incoming.text is None else incoming.text
        body = {"agentId": self.agent_id, "input": input, "sessionId": context_id or None}
        request = parse_model(RunRequest, body)
        start = partial(
            self.services.starter.start,
            self.actor,
            key=f"a2a {self.agent_id} {incoming.id}",
            traceparent=self.request.headers.get("traceparent"),
            tracestate=self.request.headers.get("tracestate"),
            message_id=incoming.id,
        )
        try:
            return await input_files.start_with_files(self.services, self.actor, request, start)
        except OverCapacity as refusal:
            self.refusal = refusal
            raise
        except Conflict as conflict:
            detail = _CONFLICT_MESSAGES.get(conflict.code, conflict.detail)
            raise Conflict(detail, code=conflict.code) from None

    async def _wait(
        self, id: str, history: int | None, until: Collection[int], seconds: float
    ) -> Task:
        async def read(tx: Tx) -> Task:
            return await tasks.task_of(
                tx, self.services.artifacts, await self._run(tx, id), history
            )

        return await long_poll.wait_until(
            self.services,
            queries.status_topic(id),
            seconds,
            read,
            lambda t: t.status.state in until,
        )

    async def _read(self, id: str, history: int | None) -> tuple[Run, Task]:
        async with self.services.database.reading() as tx:
            run = await self._run(tx, id)
            return run, await tasks.task_of(tx, self.services.artifacts, run, history)

    async def _run(self, tx: Tx, id: str) -> Run:
        run = None if "\0" in id else await tx.scalar(self._runs().where(Run.id == id))
        if run is None:
            raise TaskNotFoundError(f"You have no task {id[:128]!r} with this agent.")
        return run

    def _runs(self) -> Select[Run]:
        return (
            queries.visible_runs(self.actor)
            .filter_by(agent_id=self.agent_id, parent_run_id=None)
            .where(Run.protocol.not_in([Protocol.CALL, Protocol.RECORD]))
            .options(undefer(Run.output))
        )


def _history(params: SendMessageRequest) -> int | None:
    configuration = params.configuration
    return tasks.history_length(
        configuration.history_length, configuration.HasField("history_length")
    )
