"""Decides which steps of a flow start next, and with what input. It does no I/O."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.model import Model
from orchestrator.engine.turns.drivers.flow import edits
from orchestrator.engine.turns.drivers.flow.edits import EDIT_NOT_APPLIED, Edit, EditRecord
from orchestrator.infra.db.tables import new_id
from orchestrator.infra.templates import Path, Template, look_up, paths_in
from orchestrator.registry.manifests import step_order, values
from orchestrator.registry.manifests.conditions import Condition, UndecidableCondition
from orchestrator.registry.manifests.format import (
    Approval,
    Flow,
    Parallel,
    Sequential,
    Step,
    ToolStep,
)
from orchestrator.registry.manifests.values import USER_QUERY, InvalidValue


class Progress(Model):
    """A flow's stored progress.

    It refers to results by run id, which is None for a skipped step.
    """

    passes: int = 0
    live: dict[int, str] = {}
    ended: dict[int, str | None] = {}
    """The steps that ended in this pass of a loop, by step number."""
    stored: dict[str, str | None] = {}
    """The latest result of each step, by its key in the state."""
    carried: str | None = None
    """The last result of the previous pass."""
    edits: list[EditRecord] = []


class ResultsNeeded(Exception):
    """The scheduler reads results that it was not given. Load them, and schedule again."""

    def __init__(self, run_ids: set[str]):
        self.run_ids = run_ids


@dataclass(frozen=True)
class StepStart:
    number: int
    run_id: str
    input: Json
    is_flows_input: bool


class Scheduler:
    def __init__(
        self,
        flow: Flow,
        state: JsonObject,
        given: Json,
        progress: Progress,
        results: Mapping[str, Json],
        edited: Mapping[str, Edit],
        asks_approval: Callable[[Step], bool],
        *,
        is_nested: bool,
    ):
        """`results` must include the live steps that have ended, and `edited` every edit.

        Earlier results are asked for with ResultsNeeded, so a step costs the same in a long flow.
        """
        self._flow, self._state, self._input, self._results = flow, state, given, results
        self._edited, self._edits, self._asks_approval = edited, progress.edits, asks_approval
        self._needs = step_order.needs_of(flow)
        self._is_nested = is_nested
        self._passes, self._carried = progress.passes, progress.carried
        self._live, self._ended, self._stored = (
            dict(progress.live),
            dict(progress.ended),
            dict(progress.stored),
        )
        for number, run_id in progress.live.items():
            if run_id in results:
                self._end(number, self._live.pop(number))

    @property
    def progress(self) -> Progress:
        return Progress(
            passes=self._passes,
            live=self._live,
            ended=self._ended,
            stored=self._stored,
            carried=self._carried,
            edits=self._edits,
        )

    @cached_property
    def _before(self) -> list[set[int]]:
        return step_order.predecessors(self._flow)

    def starts(self) -> Iterator[StepStart]:
        """Yields the steps to start now. The flow has finished if no step is live afterwards."""
        while True:
            if (number := self._next_ready()) is None:
                if self._live or not self._begins_another_pass():
                    return
                continue
            step = self._flow.steps[number]
            if step.when:
                paths = Condition(step.when).paths
                state = self._state_for(number, paths)
                self._reject_stale_values(number, paths, state)
                if not _evaluate(step.when, state, is_strict=self._asks_approval(step)):
                    self._end(number, None)
                    continue
            run_id = self._live[number] = new_id()
            if step.input is not None:
                paths = paths_in(step.input)
                state = self._state_for(number, paths)
                if isinstance(step.agent, ToolStep):
                    values.require_values(self._flow, _compound_values(step.input), state)
                self._reject_stale_values(number, paths, state)
                yield StepStart(number, run_id, values.fill(step.input, state), False)
            elif keys := self._default_input(number, is_first_pass=not self._passes):
                paths = {(key,) for key in keys}
                state = self._state_for(number, paths)
                self._reject_stale_values(number, paths, state)
                given = {key: state[key] for key in keys} if len(keys) > 1 else state[keys[0]]
                yield StepStart(number, run_id, given, False)
            else:
                yield StepStart(number, run_id, self._input, True)

    def output(self) -> tuple[Json, str | None]:
        """Returns the flow's output and, if that is one step's result, the id of its run."""
        flow, last = self._flow, step_order.last_steps(self._flow)
        if flow.output is not None:
            state = self._state_for(None, paths_in(flow.output))
            if self._is_nested:
                self._reject_stale_values(None, paths_in(flow.output), state)
            return values.fill(flow.output, state), None
        if isinstance(flow, Parallel) or len(last) > 1:
            if self._is_nested:
                results = self._by_key(last)
                self._reject_stale_values(None, [(key,) for key in results], results)
            return self._by_key(last), None
        (result,) = self._by_key(last).values()
        return result, self._ended[last[0]]

    def _next_ready(self) -> int | None:
        begun = self._live.keys() | self._ended.keys()
        waiting = ((n, needs) for n, needs in enumerate(self._needs) if n not in begun)
        return next((n for n, needs in waiting if self._ended.keys() >= set(needs)), None)

    def _begins_another_pass(self) -> bool:
        flow = self._flow
        if not isinstance(flow, Sequential) or not flow.until:
            return False
        if _evaluate(flow.until, self._state_for(None, Condition(flow.until).paths)):
            return False
        # Once every step is skipped, all further passes would be the same.
        is_idle = self._passes and not (self._carried or any(self._stored.values()))
        if self._passes + 1 >= flow.max_iterations or is_idle:
            if flow.on_max_iterations == "continue":
                return False
            raise InvalidValue(
                "max_iterations",
                f"The loop {flow.id!r} used up `maxIterations` ({flow.max_iterations}), and "
                f"`{flow.until}` never held. Raise that, or set `onMaxIterations: continue`.",
            )
        self._passes, self._carried = self._passes + 1, self._ended[len(flow.steps) - 1]
        self._ended = {}
        return True

    def _end(self, number: int, run_id: str | None) -> None:
        self._ended[number] = self._stored[self._flow.steps[number].key] = run_id

    def _default_input(self, number: int, *, is_first_pass: bool) -> list[str]:
        """Returns the state keys of a step's default input. With none, it gets the flow's input."""
        steps = self._flow.steps
        sources = self._needs[number] or ([] if is_first_pass else [len(steps) - 1])
        return [steps[source].key for source in sources]

    def _state_for(self, number: int | None, paths: Iterable[Path]) -> JsonObject:
        """Returns the state that a step sees, or with None the state of the whole flow.

        It has only the results that `paths` lead into, unless an edit must be traced through all.
        Parallel steps never see each other's results, whichever finishes first.
        """
        flow, state = self._flow, self._state
        if isinstance(flow, Sequential) and flow.until:
            state = dict.fromkeys(step.key for step in flow.steps) | state
        if number is None or isinstance(flow, Sequential):
            visible = self._stored
        else:
            visible = self._run_ids(sorted(self._before[number]))
        read = visible.keys() if self._edits else {path[0] for path in paths}
        state = state | self._values({key: id for key, id in visible.items() if key in read})
        for record in self._edits_before(number):
            for path, old, new in self._edited[record.approval_run_id].changes():
                for source in self._sources(record, record.step, path):
                    if self._predates(record, source[0]):
                        state = edits.rewritten(state, source, old, new)
        return state

    def _edits_before(self, number: int | None) -> list[EditRecord]:
        if number is None or isinstance(self._flow, Sequential):
            return self._edits
        return [record for record in self._edits if record.step in self._before[number]]

    def _sources(self, record: EditRecord, number: int, path: Path) -> Iterator[Path]:
        """Yields the paths in the state that a path in a step's input came from."""
        if (mapping := self._flow.steps[number].input) is not None:
            source = edits.source_of(path, mapping)
        else:
            keys = self._default_input(number, is_first_pass=record.is_first_pass) or [USER_QUERY]
            source = path if len(keys) > 1 else (keys[0], *path)
        if not source:
            return
        yield source
        root, rest = source[0], source[1:]
        if root == USER_QUERY and rest:
            yield rest
        elif root not in record.earlier:
            yield (USER_QUERY, *source)
        for before in self._before[number]:
            step = self._flow.steps[before]
            # An approval returns its input, so the trace continues through it.
            if step.key == root and isinstance(step.agent, Approval):
                yield from self._sources(record, before, rest)

    def _predates(self, record: EditRecord, key: str) -> bool:
        """Whether the value under the key was computed without the edit."""
        if isinstance(self._flow, Sequential):
            return self._stored.get(key) == record.earlier.get(key)
        return not any(
            step.key == key and record.step in {number, *self._before[number]}
            for number, step in enumerate(self._flow.steps)
        )

    def _reject_stale_values(
        self, number: int | None, paths: Iterable[Path], state: JsonObject
    ) -> None:
        """Raises Unusable if one of the paths still holds a value that an approver replaced.

        An edit cannot be applied to a copy that an earlier step made, so reading the copy fails.
        """
        for record in self._edits_before(number):
            edit = self._edited[record.approval_run_id]
            sources = partial(self._sources, record, record.step)
            unseen = edits.without_approved(state, edit.approved, sources)
            for path in sorted(paths):
                if not self._may_be_a_copy(record, path[0]):
                    continue
                if not edit.replaced_in(look_up(path, unseen)):
                    continue
                approval = self._flow.steps[record.step]
                raise InvalidValue(
                    EDIT_NOT_APPLIED,
                    f"An approver replaced a value in the step {approval.name!r}, and "
                    f"{{{{{'.'.join(path)}}}}} still holds it. Read it from "
                    f"{{{{{approval.key}}}}} instead.",
                )

    def _may_be_a_copy(self, record: EditRecord, key: str) -> bool:
        """Whether the value under the key could be a stale copy of an edited value.

        If only numbers in the caller's own fields were edited, its other fields are not copies.
        """
        if not self._is_callers_field(key):
            return self._predates(record, key)
        is_direct = isinstance(self._flow.steps[record.step].agent, Approval)
        return not is_direct or not all(
            isinstance(old, int | float)
            and any(self._is_callers_field(s[0]) for s in self._sources(record, record.step, path))
            for path, old, _ in self._edited[record.approval_run_id].changes()
        )

    def _is_callers_field(self, key: str) -> bool:
        return not self._is_nested and key != USER_QUERY and key not in self._stored

    def _by_key(self, numbers: list[int]) -> JsonObject:
        return self._values(self._run_ids(numbers))

    def _run_ids(self, numbers: list[int]) -> dict[str, str | None]:
        return {self._flow.steps[n].key: self._ended[n] for n in numbers}

    def _values(self, run_ids: Mapping[str, str | None]) -> JsonObject:
        if missing := {id for id in run_ids.values() if id and id not in self._results}:
            raise ResultsNeeded(missing)
        return {key: self._results[id] if id else None for key, id in run_ids.items()}


def _compound_values(mapping: Json) -> list[Json]:
    """Returns the parts of a mapping that are more than a single placeholder.

    A tool step detects a null field itself, but not a missing value inside a text or an object.
    """
    fields = mapping.values() if isinstance(mapping, dict) else [mapping]
    return [each for each in fields if not (isinstance(each, str) and Template(each).lone_path)]


def _evaluate(condition: str, state: JsonObject, *, is_strict: bool = False) -> bool:
    try:
        return Condition(condition).holds(state, is_strict=is_strict)
    except UndecidableCondition as cause:
        message = f"The condition `{condition}` cannot be decided: {cause}"
        raise InvalidValue("invalid_input", message) from None
