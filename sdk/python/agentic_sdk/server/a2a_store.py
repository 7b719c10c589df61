"""Stores this process's A2A tasks. A paused task survives a restart through its `continuation`."""

from typing import TypeAlias

from a2a.types import TaskState
from a2a.utils.errors import TaskNotFoundError
from fastapi import HTTPException

from agentic_sdk.server.a2a_task import LiveTask

MAX_TASKS = 1000
MAX_BYTES = 128 * 2**20

Owner: TypeAlias = tuple[str | None, str | None]
"""The user that the orchestrator's token names, and the Authorization header."""


class TaskStore:
    def __init__(self) -> None:
        self._tasks: dict[tuple[Owner, str], LiveTask] = {}

    def has(self, owner: Owner, id: str) -> bool:
        return (owner, id) in self._tasks

    def get(self, owner: Owner, id: str) -> LiveTask:
        if not self.has(owner, id):
            raise TaskNotFoundError("This agent knows no such task of yours.")
        return self._tasks[owner, id]

    def last_reply_in(self, owner: Owner, context_id: str) -> LiveTask | None:
        for (whose, _), task in reversed(self._tasks.items()):
            is_reply = task.remembered and task.status.state == TaskState.TASK_STATE_COMPLETED
            if is_reply and (whose, task.context_id) == (owner, context_id):
                return task
        return None

    def admit(self, owner: Owner, task: LiveTask) -> None:
        """Adds a task, evicting the oldest: ended tasks first, and never one that is working."""
        tasks = self._tasks
        tasks.pop((owner, task.id), None)
        size = sum(each.size for each in tasks.values())
        resting = [key for key, each in tasks.items() if not each.is_working]
        for key in sorted(resting, key=lambda key: not tasks[key].has_ended):
            if len(tasks) < MAX_TASKS and size <= MAX_BYTES:
                break
            size -= tasks.pop(key).size
        if len(tasks) >= MAX_TASKS:
            raise HTTPException(429, f"This agent is at work on {MAX_TASKS} tasks. Try again soon.")
        tasks[owner, task.id] = task
