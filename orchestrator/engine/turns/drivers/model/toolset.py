"""Builds the tools that a model is offered, and routes the calls that it makes."""

from contextlib import suppress
from dataclasses import dataclass, field

from orchestrator.domain.calls import CallError
from orchestrator.domain.json import JsonObject, compact, parse_exact
from orchestrator.domain.messages import FunctionCall, Message, ToolCall
from orchestrator.domain.runs import Failure
from orchestrator.domain.segments import OfferedTool
from orchestrator.engine.provisioning import tool_bindings
from orchestrator.engine.runs import transcript
from orchestrator.engine.turns.drivers.node_context import NodeContext
from orchestrator.infra.db.tables import new_id
from orchestrator.registry.manifests import uses
from orchestrator.registry.manifests.format import Llm, Replies
from orchestrator.registry.manifests.shapes import Shape
from orchestrator.registry.manifests.tools import AgentReference, AgentTool
from orchestrator.registry.manifests.uses import REPLY, SPAWN_AGENT, USE_SKILL
from orchestrator.registry.tools.tables import INVOKE_AGENT

INTERIM = "interim"
"""The metadata key that marks a message sent with the `reply` tool."""
_TASK = {"type": "string", "description": "The whole task. The agent sees nothing else."}


@dataclass
class RoutedCalls:
    for_gateway: list[ToolCall] = field(default_factory=list)
    unoffered: list[str] = field(default_factory=list)
    interim: list[Message] = field(default_factory=list)
    results: list[Message] = field(default_factory=list)
    """The results of the built-in tools that have no effect outside the run."""
    handoff: str | None = None
    """The agent that takes over once the other calls have settled."""


class Toolset:
    def __init__(self, context: NodeContext, node: Llm):
        self._context, self._node = context, node
        bound = tool_bindings.bind_tools(
            node, context.state, context.snapshot, context.run.client_tools
        )
        self._tools = {binding.name: binding for binding in bound}
        self._agents = {
            uses.name_for_agent(entry.agent): entry
            for entry in node.tools
            if isinstance(entry, AgentTool)
        }
        self._spawnable = uses.spawnable_by(node, context.run.agent_id)
        self._handoffs = {uses.name_for_handoff(id): id for id in node.handoffs}
        self._skills = {s.name: s for s in context.skills if s.name in node.skills}

    def offered(self) -> list[OfferedTool]:
        readable = {
            tool.name for tool in self._context.snapshot.offered_to(self._context.run.chain)
        }
        readable |= {tool.name for tool in self._context.run.client_tools}
        offers = [each.offer for each in self._tools.values() if each.target in readable]
        for name, entry in self._agents.items():
            schema = self._input_schema(entry) or _object_schema(message=_TASK)
            offers.append(OfferedTool(name, f"Hands a task to {self._about(entry)}", schema))
        if self._spawnable:
            listed = "".join(f"\n- {self._about(e, n)}" for n, e in self._spawnable.items())
            about = f"Hands a task to an agent. Several calls run side by side. Agents:{listed}"
            which = {"type": "string", "enum": list(self._spawnable)}
            offers.append(
                OfferedTool(SPAWN_AGENT, about, _object_schema(agentId=which, message=_TASK))
            )
        for name, id in self._handoffs.items():
            taker = self._about(AgentReference.model_construct(agent=id, version=None))
            about = f"Passes the conversation on, to be answered in your place by {taker}"
            offers.append(OfferedTool(name, about, _object_schema()))
        if self._skills:
            listed = "".join(f"\n- {n}: {s.description or n}" for n, s in self._skills.items())
            name_schema = _object_schema(name={"type": "string", "enum": list(self._skills)})
            offers.append(OfferedTool(USE_SKILL, f"Loads instructions:{listed}", name_schema))
        if self._node.reply:
            about = "Sends the user a message now, before your final answer."
            offers.append(OfferedTool(REPLY, about, _object_schema(text={"type": "string"})))
        return offers

    def route(self, calls: list[ToolCall], replies_sent: int) -> RoutedCalls:
        """Answers `reply`, skill and transfer calls, and routes all others to the gateway."""
        found = RoutedCalls()
        for call in calls:
            name, arguments = call.function.name, _arguments_of(call)
            if name == USE_SKILL and self._skills:
                skill = self._skills.get(str((arguments or {}).get("name")))
                text = skill.instructions if skill else None
                found.results.append(_result(call, text, "Name one of the skills."))
            elif name == REPLY and self._node.reply:
                self._reply(call, (arguments or {}).get("text"), replies_sent, found)
            elif name in self._handoffs:
                text = None if found.handoff else f"Passing it to {self._handoffs[name]}."
                found.results.append(_result(call, text, "Only the first handoff counts."))
                found.handoff = found.handoff or self._handoffs[name]
            elif target := self._target(call, arguments):
                found.for_gateway.append(call.model_copy(update={"function": target}))
            else:
                found.for_gateway.append(call)
                found.unoffered.append(call.id)
        return found

    def _target(self, call: ToolCall, arguments: JsonObject | None) -> FunctionCall | None:
        """Translates a call for the gateway, or returns None if the tool was not offered.

        Unparseable arguments are passed on unchanged, so that the gateway rejects them.
        """
        name, written = call.function.name, call.function.arguments
        if binding := self._tools.get(name):
            if arguments is not None and binding.pinned:
                chosen = {k: v for k, v in arguments.items() if k not in binding.pinned}
                written = compact(
                    chosen | {k: v for k, v in binding.pinned.items() if v is not None}
                )
            return FunctionCall(name=binding.target, arguments=written)
        agent: AgentReference | None = self._agents.get(name)
        message = (arguments or {}).get("message")
        if agent and self._input_schema(agent):
            message = written
        elif name == SPAWN_AGENT:
            agent = self._spawnable.get(str((arguments or {}).get("agentId")))
        if agent is None:
            return None
        version = {"version": agent.version} if agent.version else {}
        invocation = {"agentId": agent.agent, "message": message, **version}
        return FunctionCall(name=INVOKE_AGENT, arguments=compact(invocation))

    def _reply(self, call: ToolCall, text: object, sent_before: int, found: RoutedCalls) -> None:
        rule = self._node.reply if isinstance(self._node.reply, Replies) else Replies()
        if not (isinstance(text, str) and text):
            found.results.append(_result(call, None, "Give `text`."))
        elif sent_before + len(found.interim) >= rule.max_per_run:
            found.results.append(_result(call, None, "No more may be sent. Give your answer."))
        else:
            marked = {INTERIM: True}
            found.interim.append(
                Message(id=new_id(), role="assistant", content=text, metadata=marked)
            )
            found.results.append(_result(call, "Sent.", ""))

    def _about(self, entry: AgentReference, name: str | None = None) -> str:
        agent = self._context.snapshot.agents.get(entry.agent)
        description = agent.spec.description if agent else None
        return (name or entry.agent) + (f": {description}" if description else "")

    def _input_schema(self, entry: AgentReference) -> JsonObject | None:
        agent = self._context.snapshot.agents.get(entry.agent)
        written = agent.spec.manifest.input_schema if agent and agent.spec.manifest else None
        return Shape(written).schema if written else None


def _object_schema(**fields: JsonObject) -> JsonObject:
    return {"type": "object", "properties": fields, "required": list(fields)}


def _arguments_of(call: ToolCall) -> JsonObject | None:
    with suppress(ValueError):
        arguments = parse_exact(call.function.arguments)
        return arguments if isinstance(arguments, dict) else None
    return None


def _result(call: ToolCall, text: str | None, otherwise: str) -> Message:
    if text is None:
        failure = Failure(code=CallError.INVALID_ARGUMENTS, message=otherwise)
        return transcript.failed_call(call.id, failure)
    return Message(id=new_id(), role="tool", tool_call_id=call.id, content=text)
