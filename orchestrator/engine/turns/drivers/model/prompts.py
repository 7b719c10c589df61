"""Builds the system prompt and the messages that are sent to a model."""

from orchestrator.domain.json import as_text, compact
from orchestrator.domain.messages import Message
from orchestrator.engine.turns.drivers.model.toolset import INTERIM
from orchestrator.engine.turns.drivers.node_context import NodeContext
from orchestrator.registry.manifests import values
from orchestrator.registry.manifests.format import Llm, nodes_in
from orchestrator.registry.manifests.shapes import Shape

# Providers refuse an empty message.
_NOTHING = "(no input)"


def instructions(here: NodeContext, node: Llm) -> str:
    """Builds the system prompt.

    Assigned skills that the manifest does not list are included in full, as for any other agent.
    """
    assert here.agent.manifest
    models = (each for _, each in nodes_in(here.agent.manifest) if isinstance(each, Llm))
    on_demand = {name for each in models for name in each.skills}
    parts = [
        values.fill_text(node.instruction, here.state),
        *(skill.instructions for skill in here.skills if skill.name not in on_demand),
        *(
            f"Example input: {as_text(e.input)}\nIts reply: {as_text(e.output)}"
            for e in node.examples
        ),
    ]
    if node.output_schema:
        schema = compact(Shape(node.output_schema).schema)
        parts.append(f"Give your final answer as JSON alone, which fits this schema: {schema}")
    return "\n\n".join(filter(None, parts))


def conversation(here: NodeContext, node: Llm, messages: list[Message]) -> list[Message]:
    heard = [message for message in messages if INTERIM not in (message.metadata or {})]
    own = max(number for number, message in enumerate(heard) if message.role == "user")
    said = heard[own]
    text = "" if here.given in (None, "") else said.text
    if node.prompt:
        text = values.fill_text(node.prompt, here.state)
    media = (
        [p for p in said.content if p["type"] != "text"] if isinstance(said.content, list) else []
    )
    words = [{"type": "text", "text": text}] if text.strip() else []
    content = [*words, *media] if media else (text if words else _NOTHING)
    heard[own] = said.model_copy(update={"content": content})
    return heard[own:] if node.context == "isolated" and not here.part.place else heard
