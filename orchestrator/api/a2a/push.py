"""Translates A2A's push configurations and notifications."""

import json
from dataclasses import dataclass
from typing import Self

from a2a.compat.v0_3.conversions import to_compat_task
from a2a.types import (
    ListTaskPushNotificationConfigsRequest,
    ListTaskPushNotificationConfigsResponse,
    StreamResponse,
    Task,
    TaskPushNotificationConfig,
)
from a2a.utils.errors import InvalidParamsError
from google.protobuf.json_format import MessageToDict

from orchestrator.domain.model import parse_model
from orchestrator.operations.notifications.push.receivers import Receiver

_MAX_ID = 256


@dataclass(frozen=True)
class IncomingConfig:
    id: str
    receiver: Receiver

    @classmethod
    def read(cls, config: TaskPushNotificationConfig) -> Self:
        if len(config.id) > _MAX_ID or not config.id.isprintable():
            raise InvalidParamsError(
                f"A push configuration's `id` may have {_MAX_ID} printable characters."
            )
        given = MessageToDict(config)
        fields = {name: given[name] for name in Receiver.model_fields if given.get(name)}
        return cls(config.id, parse_model(Receiver, fields))


def shown(task_id: str, id: str, receiver: Receiver) -> TaskPushNotificationConfig:
    """Leaves out the token and the credentials."""
    config = TaskPushNotificationConfig(task_id=task_id, id=id, url=receiver.url)
    if receiver.authentication:
        config.authentication.scheme = receiver.authentication.scheme
    return config


def page(
    receivers: dict[str, Receiver], params: ListTaskPushNotificationConfigsRequest
) -> ListTaskPushNotificationConfigsResponse:
    """A page's token is the last id of the page before it."""
    if params.page_size < 0:
        raise InvalidParamsError("`pageSize` cannot be negative.")
    left = sorted(id for id in receivers if id > params.page_token)
    ids = left[: params.page_size or None]
    return ListTaskPushNotificationConfigsResponse(
        configs=[shown(params.task_id, id, receivers[id]) for id in ids],
        next_page_token=ids[-1] if ids != left else "",
    )


def notification(task: Task, version: str) -> str:
    """Version 1.0 sends a stream's response, and 0.3 the bare task."""
    if version == "0.3":
        return to_compat_task(task).model_dump_json(by_alias=True, exclude_none=True)
    return json.dumps(MessageToDict(StreamResponse(task=task)))
