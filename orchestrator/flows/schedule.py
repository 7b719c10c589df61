"""Which of a flow's steps begin next, and with what. It reads and writes nothing."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from orchestrator.db.tables import new_id
from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.model import Model
from orchestrator.manifests import order, values
from orchestrator.manifests.conditions import Condition, NotANumber
from orchestrator.manifests.format import Flow, Parallel, Sequential
from orchestrator.manifests.values import Unusable


class Progress(Model):
    """Results are named by their runs. A skipped step has none."""

    passes: int = 0
    live: dict[int, str] = {}
    ended: dict[int, str | None] = {}
    """In this pass, by the step's number."""
    stored: dict[str, str | None] = {}
    """By state key."""
    carried: str | None = None
    """The last result of the pass before."""

    @property
    def run_ids(self) -> set[str]:
        ids = {*self.live.values(), *self.ended.values(), *self.stored.values(), self.carried}
        return {id for id in ids if id}


@dataclass(frozen=True)
class Start:
    number: int
    run_id: str
    input: Json
    is_flows_input: bool


class Schedule:
    def __init__(
        self, flow: Flow, state: JsonObject, given: Json, at: Progress, results: Mapping[str, Json]
    ):
        """`results` holds those of all the runs in `at` that have completed."""
        self._flow, self._state, self._given, self._results = flow, state, given, results
        self._needs, self._before = order.needs_of(flow), order.all_before(flow)
        self._passes, self._carried = at.passes, at.carried
        self._live, self._ended, self._stored = dict(at.live), dict(at.ended), dict(at.stored)
        for number, run_id in at.live.items():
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
        )

    def starts(self) -> Iterator[Start]:
        """The flow is over if no step is live afterwards."""
        while True:
            if (number := self._next_ready()) is None:
                if self._live or not self._begins_another_pass():
                    return
                continue
            step, state = self._flow.steps[number], self._state_for(number)
            if step.when and not _holds(step.when, state):
                self._end(number, None)
                continue
            run_id = self._live[number] = new_id()
            if step.input is not None:
                yield Start(number, run_id, values.fill(step.input, state), False)
            elif self._needs[number]:
                yield Start(number, run_id, self._joined(self._needs[number]), False)
            elif self._passes:
                yield Start(number, run_id, self._result(self._carried), False)
            else:
                yield Start(number, run_id, self._given, True)

    def output(self) -> tuple[Json, str | None]:
        """With the run that gave it, if it is one step's result."""
        flow, last = self._flow, order.last_steps(self._flow)
        if flow.output is not None:
            return values.fill(flow.output, self._state_for(None)), None
        if isinstance(flow, Parallel) or len(last) > 1:
            return self._by_key(last), None
        return self._joined(last), self._ended[last[0]]

    def _next_ready(self) -> int | None:
        begun = self._live.keys() | self._ended.keys()
        waiting = ((n, needs) for n, needs in enumerate(self._needs) if n not in begun)
        return next((n for n, needs in waiting if self._ended.keys() >= set(needs)), None)

    def _begins_another_pass(self) -> bool:
        flow = self._flow
        if not isinstance(flow, Sequential) or not flow.until:
            return False
        is_idle = self._passes and not (self._carried or any(self._stored.values()))
        is_last = self._passes + 1 >= flow.max_iterations or is_idle
        if is_last or _holds(flow.until, self._state_for(None)):
            return False
        self._passes, self._carried = self._passes + 1, self._ended[len(flow.steps) - 1]
        self._ended = {}
        return True

    def _end(self, number: int, run_id: str | None) -> None:
        self._ended[number] = self._stored[self._flow.steps[number].key] = run_id

    def _state_for(self, number: int | None) -> JsonObject:
        """Steps that run side by side never see each other, whichever ends first."""
        if number is None or isinstance(self._flow, Sequential):
            return self._state | {key: self._result(id) for key, id in self._stored.items()}
        return self._state | self._by_key(sorted(self._before[number]))

    def _joined(self, numbers: list[int]) -> Json:
        return self._result(self._ended[numbers[0]]) if len(numbers) == 1 else self._by_key(numbers)

    def _by_key(self, numbers: list[int]) -> JsonObject:
        return {self._flow.steps[n].key: self._result(self._ended[n]) for n in numbers}

    def _result(self, run_id: str | None) -> Json:
        return self._results[run_id] if run_id else None


def _holds(condition: str, state: JsonObject) -> bool:
    try:
        return Condition(condition).holds(state)
    except NotANumber:
        message = f"The condition `{condition}` compares a value that is not a number."
        raise Unusable("invalid_input", message) from None
