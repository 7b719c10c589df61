"""The context that the model, flow and call-step drivers share.

A node is the part of a manifest that a run executes: the whole agent, or one step of a flow.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sqlalchemy.orm import undefer

from orchestrator.domain.flows import FlowUpdate, StepAssignment
from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.messages import FunctionCall, Message, ToolCall
from orchestrator.domain.runs import Failure
from orchestrator.domain.segments import AgentSkill, EmitEvent, Segment, SegmentRequest
from orchestrator.engine.runs import events, queries
from orchestrator.engine.runs.tables import Run
from orchestrator.governance.policy.snapshot import PolicyCache, PolicySnapshot
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.tables import new_id
from orchestrator.registry.agents.tables import AgentSpec, AgentVersion
from orchestrator.registry.manifests import values
from orchestrator.registry.manifests.format import Llm, Node, Step, node_at


@dataclass(frozen=True)
class NodeContext:
    """A run of a manifest node, with its input and with helpers that build its next segment."""

    request: SegmentRequest
    run: Run
    agent: AgentSpec
    snapshot: PolicySnapshot

    @property
    def assignment(self) -> StepAssignment:
        return self.run.assignment or StepAssignment()

    @property
    def progress(self) -> JsonObject:
        return self.run.progress

    @property
    def skills(self) -> Sequence[AgentSkill]:
        return self.snapshot.skills.get(self.run.agent_id, ())

    @cached_property
    def node(self) -> Node | Step:
        """The manifest node that this run executes.

        It is a `Step` if it refers to another agent.
        """
        assert self.agent.manifest
        node = node_at(self.agent.manifest, self.assignment.place)
        settings = self.assignment.model_settings
        return node.with_settings(settings) if settings and isinstance(node, Llm) else node

    @cached_property
    def input(self) -> Json:
        said = Message(id="", role="user", content=self.run.input)
        read = values.from_text if isinstance(self.node, Llm) else values.from_text_strict
        return read(said.text, self.assignment.input_is_json)

    @cached_property
    def state(self) -> JsonObject:
        """The values that the node's templates can read.

        Raises Unusable if the input is invalid.
        """
        assert not isinstance(self.node, Step)
        return values.initial_state(self.node, self.input, from_a_step=bool(self.run.parent_run_id))

    def segment(self, *messages: Message, **course: Json) -> Segment:
        return Segment(list(messages), self.request.state, course=FlowUpdate(**course))

    def declare_call(self, name: str, arguments: JsonObject, **course: Json) -> Segment:
        """Returns a segment that makes one tool call. Null arguments are omitted."""
        written, _ = values.as_text({k: v for k, v in arguments.items() if v is not None})
        # Some providers accept only ids of nine letters or digits.
        call = ToolCall(id=new_id()[-9:], function=FunctionCall(name=name, arguments=written))
        declaration = Message(id=new_id(), role="assistant", tool_calls=[call])
        return replace(self.segment(declaration, **course), calls=[call])

    def failed(self, code: str, message: str) -> Segment:
        return self.segment(failure=Failure(code=code, message=message))

    def done(self, result: Json, show: EmitEvent, **course: Json) -> Segment:
        """Streams the result as a reply, and returns the segment that completes the run."""
        text, is_json = values.as_text(result)
        reply = Message(id=new_id(), role="assistant", content=text)
        for event in events.text_message(reply):
            show(event)
        return self.segment(reply, is_done=True, output_is_json=is_json, **course)


async def load_node_context(
    tx: Tx, policy_cache: PolicyCache, request: SegmentRequest
) -> NodeContext:
    run = await tx.get_one(Run, request.run_id, options=[undefer(Run.input), queries.WITH_PROGRESS])
    snapshot = await policy_cache.current(tx, run.tenant_id)
    agent = snapshot.agents.get(run.agent_id)
    if agent and agent.version == run.agent_version:
        return NodeContext(request, run, agent.spec, snapshot)
    version = await tx.get_one(AgentVersion, (run.tenant_id, run.agent_id, run.agent_version))
    return NodeContext(request, run, version.spec, snapshot)
