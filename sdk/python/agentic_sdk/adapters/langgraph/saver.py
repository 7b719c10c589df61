"""A checkpointer that lasts one turn. At a pause, its contents go into the run's state."""

from collections.abc import Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    copy_checkpoint,
)
from langgraph.checkpoint.serde.types import INTERRUPT

from agentic_sdk.wire import JsonObject

_METADATA = ("source", "step", "parents")


class TurnSaver(BaseCheckpointSaver[int]):
    """Keeps only the latest checkpoint of the graph, and of each subgraph under its namespace."""

    def __init__(self, saved: JsonObject):
        super().__init__()
        self._latest: dict[str, Any] = {}
        self._writes: dict[tuple[str, str], dict[tuple[str, int], tuple[str, str, Any]]] = {}
        for namespace, (checkpoint, metadata, writes) in saved.items():
            self._latest[namespace] = checkpoint, metadata
            self._writes[namespace, checkpoint["id"]] = {
                (task, index): (task, channel, value) for task, index, channel, value in writes
            }

    def saved(self) -> JsonObject:
        return {
            namespace: [
                checkpoint,
                {key: metadata[key] for key in _METADATA if key in metadata},
                [[*key, *write[1:]] for key, write in self._writes_of(namespace).items()],
            ]
            for namespace, (checkpoint, metadata) in self._latest.items()
            if self.is_unfinished(namespace)
        }

    def is_unfinished(self, namespace: str) -> bool:
        """Returns whether the root graph's task that contains this namespace was interrupted.

        A namespace starts with the `node:task` of that task.
        """
        task = namespace.partition("|")[0].partition(":")[2]
        return not task or (task, WRITES_IDX_MAP[INTERRUPT]) in self._writes_of("")

    def reset(self, channel: str, value: Any) -> None:
        for checkpoint, _ in self._latest.values():
            if channel in checkpoint["channel_values"]:
                checkpoint["channel_values"][channel] = value

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        if (namespace := _namespace(config)) not in self._latest:
            return None
        checkpoint, metadata = self._latest[namespace]
        writes = list(self._writes_of(namespace).values())
        address = _address(config, checkpoint)
        return CheckpointTuple(address, copy_checkpoint(checkpoint), metadata, None, writes)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        self._latest[_namespace(config)] = checkpoint, metadata
        return _address(config, checkpoint)

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        checkpoint_id = config["configurable"]["checkpoint_id"]
        kept = self._writes.setdefault((_namespace(config), checkpoint_id), {})
        for index, (channel, value) in enumerate(writes):
            kept[task_id, WRITES_IDX_MAP.get(channel, index)] = task_id, channel, value

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self.get_tuple(config)

    async def aput(self, *arguments: Any, **options: Any) -> RunnableConfig:
        return self.put(*arguments, **options)

    async def aput_writes(self, *arguments: Any, **options: Any) -> None:
        self.put_writes(*arguments, **options)

    def _writes_of(self, namespace: str) -> dict[tuple[str, int], tuple[str, str, Any]]:
        return self._writes.get((namespace, self._latest[namespace][0]["id"]), {})


def _namespace(config: RunnableConfig) -> str:
    return str(config["configurable"].get("checkpoint_ns", ""))


def _address(config: RunnableConfig, checkpoint: Checkpoint) -> RunnableConfig:
    return {
        "configurable": {
            "thread_id": config["configurable"]["thread_id"],
            "checkpoint_ns": _namespace(config),
            "checkpoint_id": checkpoint["id"],
        }
    }
