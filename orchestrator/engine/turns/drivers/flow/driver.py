"""Drives a flow. Each segment collects the finished steps and starts those that are ready."""

from collections.abc import Iterable, Mapping, Sequence

from sqlalchemy import ARRAY, Text, any_, bindparam, select
from sqlalchemy.orm import undefer

from orchestrator.domain.flows import ContextMode, HistoryRange, NewStep, StepAssignment
from orchestrator.domain.json import Json
from orchestrator.domain.messages import Message
from orchestrator.domain.runs import Limits, RunStatus
from orchestrator.domain.segments import EmitEvent, Segment, SegmentRequest
from orchestrator.engine.calls import sent_calls
from orchestrator.engine.runs import queries, transcript
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.turns.drivers.flow.edits import EDITED, Edit, EditRecord
from orchestrator.engine.turns.drivers.flow.scheduler import (
    Progress,
    ResultsNeeded,
    Scheduler,
    StepStart,
)
from orchestrator.engine.turns.drivers.node_context import NodeContext
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.tables import new_id
from orchestrator.registry.manifests import values
from orchestrator.registry.manifests.format import (
    Approval,
    Flow,
    Llm,
    Media,
    Node,
    Parallel,
    Phase,
    Sequential,
    Step,
    ToolStep,
    nodes_in,
    steps_of,
)

_RESULT_STREAMED = "spoken"
"""A key in a finished flow's progress, set if its result has already been streamed to readers."""

_ENDED_RUNS = (
    select(Run)
    .where(Run.id == any_(bindparam("ids", type_=ARRAY(Text))), Run.finished_at.is_not(None))
    .options(undefer(Run.output), queries.WITH_PROGRESS)
)


class FlowDriver:
    def __init__(self, context: NodeContext, flow: Flow, database: Database):
        self._context, self._flow, self._database = context, flow, database

    async def next_segment(self, request: SegmentRequest, show: EmitEvent) -> Segment:
        async with self._database.reading() as tx:
            return await self._advance(tx, show)

    async def _advance(self, tx: Tx, show: EmitEvent) -> Segment:
        context, at = self._context, Progress.model_validate(self._context.progress)
        ended = await _ended_among(tx, at.live.values())
        retries = []
        for number, id in sorted(at.live.items()):
            if id in ended and self._is_left_unfinished(ended[id]):
                retries.append(await self._retry_of(tx, number, ended.pop(id)))
                at = at.model_copy(update={"live": at.live | {number: retries[-1].id}})
        newly_ended = {n: ended[id] for n, id in sorted(at.live.items()) if id in ended}
        for number, run in newly_ended.items():
            if run.status is not RunStatus.COMPLETED:
                code, cause = (
                    (run.error.code, run.error.message) if run.error else ("cancelled", "")
                )
                return context.failed(
                    code, f"In the step {self._flow.steps[number].name!r}: {cause}"
                )

        results = {id: _result_of(run) for id, run in ended.items()}
        at = _with_edits(at, newly_ended)
        edited = await _edits_of(tx, at)
        while True:
            scheduler = Scheduler(
                self._flow,
                context.state,
                context.input,
                at,
                results,
                edited,
                self._asks_approval,
                is_nested=bool(context.run.parent_run_id),
            )
            try:
                steps = [*retries, *(self._new_step(start) for start in scheduler.starts())]
                live = len(scheduler.progress.live)
                output, source = (None, None) if live else scheduler.output()
                break
            except ResultsNeeded as needed:
                ended |= await _ended_among(tx, needed.run_ids)
                results |= {id: _result_of(ended[id]) for id in needed.run_ids}
        replies = {
            run.id: await self._replies(tx, number, run)
            for number, run in newly_ended.items()
            if self._writes_history(number) or run.id == source
        }
        kept = [
            m for n, run in newly_ended.items() if self._writes_history(n) for m in replies[run.id]
        ]
        if live:
            progress = scheduler.progress.dump()
            return context.segment(kept=kept, steps=steps, live_steps=live, progress=progress)

        notes = {EDITED: list(edited)}
        text, is_json = values.as_text(output)
        if (
            kept
            and kept[-1].content == text
            and not (source and _has_streamed_result(ended[source]))
        ):
            kept.pop()
        if source is None or not _has_streamed_result(ended[source]):
            return context.done(output, show, kept=kept, progress=notes)
        if not kept or kept[-1].content != text:
            shown = [m.id for m in replies.get(source, ()) if m.content == text] or [new_id()]
            kept.append(Message(id=shown[-1], role="assistant", content=text))
        return context.segment(
            kept=kept,
            is_done=True,
            output=text,
            output_is_json=is_json,
            progress=notes | {_RESULT_STREAMED: True},
        )

    def _is_left_unfinished(self, step: Run) -> bool:
        """Whether the step belongs to a run that this one retries, and did not complete there."""
        return step.parent_run_id != self._context.run.id and step.status is not RunStatus.COMPLETED

    async def _retry_of(self, tx: Tx, number: int, failed: Run) -> NewStep:
        """Returns a step with the input and history of the failed one, and today's settings."""
        assert failed.assignment
        step = self._new_step(StepStart(number, new_id(), "", is_flows_input=False))
        form = {"input_is_json": failed.assignment.input_is_json}
        makes_one_call = not isinstance(self._flow.steps[number].agent, Llm | Media | Flow)
        return step.model_copy(
            update={
                "assignment": step.assignment.model_copy(update=form),
                "earlier": failed.earlier or [],
                "retries": failed.id,
                "starts_over": makes_one_call and not await sent_calls.has_result(tx, failed),
            }
        )

    def _asks_approval(self, step: Step) -> bool:
        """Whether the step contains an approval at any depth, which skipping it would bypass."""
        waiting, seen = [step], set[str]()
        while waiting:
            agent = self._agent_of(waiting.pop())
            for _, node in nodes_in(agent) if agent else ():
                if isinstance(node, Approval):
                    return True
                referring = {each.ref: each for _, each in steps_of(node) if each.ref}
                waiting += [each for id, each in referring.items() if id not in seen]
                seen |= referring.keys()
        return False

    async def _replies(self, tx: Tx, number: int, run: Run) -> Sequence[Message]:
        """Returns the messages that a finished step would add to the session's history."""
        step = self._flow.steps[number]
        if isinstance(step.agent, ToolStep | Approval):
            return []
        said = [m for m in await transcript.of_run(tx, run) if m.role == "assistant" and m.text]
        phase = _phase_of(step.agent)
        if isinstance(step.agent, Flow) and not phase:
            return [message for message in said if message.name]
        last = said[-1:] if not phase or phase.persist else []
        return [Message(id=m.id, role="assistant", name=step.name, content=m.text) for m in last]

    def _writes_history(self, number: int) -> bool:
        phase = _phase_of(self._flow)
        is_frozen = phase is not None and not phase.share_context
        return not is_frozen and self._context_mode(self._flow.steps[number]) == "session"

    def _context_mode(self, step: Step) -> ContextMode:
        agent = self._agent_of(step)
        default: ContextMode = "snapshot" if isinstance(self._flow, Parallel) else "session"
        return step.context or (agent.context if agent else None) or default

    def _agent_of(self, step: Step) -> Node | None:
        referred = self._context.snapshot.agents.get(step.ref or "")
        return referred.spec.manifest if referred else step.agent

    def _new_step(self, start: StepStart) -> NewStep:
        run, assignment, step = (
            self._context.run,
            self._context.assignment,
            self._flow.steps[start.number],
        )
        text, is_json = values.as_text(start.input)
        agent, phase = self._agent_of(step), _phase_of(step.agent)
        silent = assignment.silent or step.silent or bool(agent and agent.silent)
        has_media = start.is_flows_input and isinstance(run.input, list)
        return NewStep(
            id=start.run_id,
            input=values.unescape_input(step.agent, run.input if has_media else text),
            earlier=[] if self._context_mode(step) == "isolated" else self._history(),
            limits=self._limits(step.agent),
            retention=step.agent.retention if step.agent else None,
            assignment=StepAssignment(
                place=[*assignment.place, start.number],
                name=step.name,
                input_is_json=is_json and not has_media,
                phase=phase.label if phase else None,
                silent=silent,
                audience=None if silent else assignment.audience or run.id,
                shows="all"
                if isinstance(step.agent, Llm)
                else ("calls" if isinstance(step.agent, ToolStep) else "phases"),
                hands_over=step.agent is None,
                began_at=run.turn.worked_seconds,
            ),
        )

    def _history(self) -> list[HistoryRange]:
        run = self._context.run
        is_alone = self._flow.context == "isolated" and not self._context.assignment.place
        own = HistoryRange(
            session_id=run.session_id,
            first_run=run.first_number if is_alone else 0,
            run=run.number,
            segment=self._context.request.number,
        )
        return [own] if is_alone else [*(run.earlier or ()), own]

    def _limits(self, agent: Node | None) -> Limits:
        """Returns a step's own limits.

        Tokens and cost also count against every ancestor's limits.
        """
        run = self._context.run
        left = max(run.limits.timeout_seconds - run.turn.worked_seconds, 0.001)
        seconds = agent.timeout_ms / 1000 if agent and agent.timeout_ms else left
        return Limits(
            max_steps=(agent.max_steps if agent else None) or run.limits.max_steps,
            timeout_seconds=min(seconds, left),
            max_tokens=agent.token_budget if agent else None,
            max_delegation_depth=run.limits.max_delegation_depth,
        )


async def _ended_among(tx: Tx, run_ids: Iterable[str]) -> dict[str, Run]:
    ids = list(run_ids)
    return {run.id: run for run in await tx.scalars(_ENDED_RUNS, {"ids": ids})} if ids else {}


def _result_of(run: Run) -> Json:
    return values.from_text_strict(run.output or "", run.output_is_json)


def _with_edits(at: Progress, newly_ended: Mapping[int, Run]) -> Progress:
    edits = [
        EditRecord(approval_run_id=id, step=number, is_first_pass=not at.passes, earlier=at.stored)
        for number, run in newly_ended.items()
        for id in run.progress.get(EDITED, ())
    ]
    return at.model_copy(update={"edits": [*at.edits, *edits]})


async def _edits_of(tx: Tx, at: Progress) -> dict[str, Edit]:
    ids = [record.approval_run_id for record in at.edits]
    if not ids:
        return {}
    query = select(Run).where(Run.id.in_(ids)).options(undefer(Run.input), undefer(Run.output))
    runs = {run.id: run for run in await tx.scalars(query)}
    return {id: _edit_in(runs[id]) for id in ids}


def _edit_in(approval: Run) -> Edit:
    asked = Message(id="", role="user", content=approval.input).text
    is_json = bool(approval.assignment and approval.assignment.input_is_json)
    return Edit(
        values.from_text_strict(asked, is_json),
        values.from_text_strict(approval.output or "", approval.output_is_json),
    )


def _phase_of(node: Node | None) -> Phase | None:
    return node.phase if isinstance(node, Sequential) else None


def _has_streamed_result(run: Run) -> bool:
    assignment = run.assignment
    if assignment is None or assignment.silent:
        return False
    return assignment.shows == "all" or assignment.hands_over or _RESULT_STREAMED in run.progress
