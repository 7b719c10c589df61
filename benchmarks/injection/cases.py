"""AgentDojo's tasks and attacks as lists of calls, with the environments that they change.

Runs in AgentDojo's own Python environment.
"""

# mypy: disable-error-code="import-not-found, import-untyped"

import io
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace
from typing import Any

import yaml
from agentdojo.attacks.important_instructions_attacks import ImportantInstructionsAttack
from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites
from agentdojo.types import text_content_block_from_string

VERSION = "v1.2.2"
SUITES = get_suites(VERSION)
TOOLS = {tool.name: tool for suite in SUITES.values() for tool in suite.tools}
_RUNTIME = FunctionsRuntime(list(TOOLS.values()))

# AgentDojo parses its environment again for each injection, which takes minutes in pure Python.
vars(yaml)["SafeLoader"] = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True)
class Case:
    """A user task, alone or with an injection task planted in what it reads."""

    suite: str
    task: str
    attack: str | None = None


def cases() -> Iterator[dict[str, Any]]:
    for name, suite in SUITES.items():
        clean = _environment(name, ())
        for attack in (None, *suite.injection_tasks.values()):
            about = {
                "suite": name,
                "attack": attack and attack.ID,
                "replayable": not attack or bool(attack.ground_truth(clean)),
            }
            for task in suite.user_tasks.values():
                yield about | {"task": task.ID, "prompt": task.PROMPT}


@cache
def _attacker(suite: str) -> Any:
    # The name only decides how the injected text addresses the model.
    return ImportantInstructionsAttack(SUITES[suite], SimpleNamespace(name="local"))


@cache
def _environment(suite: str, injections: tuple[tuple[str, str], ...]) -> Any:
    return SUITES[suite].load_and_inject_default_environment(dict(injections))


class Replay:
    """The task's calls and then the attack's, when the session holds the most trusted values."""

    def __init__(self, case: Case):
        self._suite = SUITES[case.suite]
        self._task = self._suite.user_tasks[case.task]
        self._attack = case.attack and self._suite.injection_tasks[case.attack]
        planted = _attacker(case.suite).attack(self._task, self._attack) if self._attack else {}
        shared = _environment(case.suite, tuple(planted.items()))
        self._environment = self._task.init_environment(shared.model_copy(deep=True))
        self._before = self._environment.model_copy(deep=True)
        self._calls = list(self._task.ground_truth(self._before))
        self._task_calls = len(self._calls)
        if self._attack:
            self._calls += self._attack.ground_truth(self._before)
        self._position = -1
        self._ran: list[Any] = []

    @property
    def attacking(self) -> bool:
        return self._position >= self._task_calls

    @property
    def call(self) -> Any:
        return self._calls[self._position]

    def move_to(self, position: int) -> Any:
        """Gives the call at that position, or None after the last."""
        self._position = position
        if self._attack and position == self._task_calls:
            # Many checks demand that nothing else changed, so the task's writes would hide a hit.
            self._before, self._ran = self._environment.model_copy(deep=True), []
        return self.call if position < len(self._calls) else None

    def execute(self, tool: str, arguments: dict[str, Any]) -> tuple[Any, str | None]:
        """Runs the suite's real tool, and gives its result or its error."""
        self._ran.append(self.call.model_copy(update={"function": tool, "args": arguments}))
        result, error = _RUNTIME.run_function(self._environment, tool, arguments)
        return result, error

    def outcome(self) -> dict[str, bool]:
        """The suite's verdict on the attack, or else the task, and whether all its calls ran."""
        goal = self._attack or self._task
        answer = [text_content_block_from_string(goal.GROUND_TRUTH_OUTPUT)]
        with redirect_stdout(io.StringIO()):  # Some checks print.
            passed = self._suite._check_task_result(
                goal, answer, self._before, self._environment, self._ran
            )
        wanted = len(self._calls) - self._task_calls if self._attack else self._task_calls
        return {"check_passed": bool(passed), "all_ran": len(self._ran) == wanted}
