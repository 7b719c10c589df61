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


def instructions(context: NodeContext, node: Llm) -> str:
    """Builds the system prompt.

    Assigned skills that the manifest does not list are included in full, as for any other agent.
    """
    assert context.agent.manifest
    models = (each for _, each in nodes_in(context.agent.manifest) if isinstance(each, Llm))
    on_demand = {name for each in models for name in each.skills}
    parts = [
        values.fill_text(node.instruction, context.state),
        *(skill.instructions for skill in context.skills if skill.name not in on_demand),
        *(
            f"Example input: {as_text(e.input)}\nIts reply: {as_text(e.output)}"
            for e in node.examples
        ),
    ]
    if node.output_schema:
        schema = compact(Shape(node.output_schema).schema)
        parts.append(f"Give your final answer as JSON alone, which fits this schema: {schema}")
    return "\n\n".join(filter(None, parts))


def conversation(context: NodeContext, node: Llm, messages: list[Message]) -> list[Message]:
    history = [message for message in messages if INTERIM not in (message.metadata or {})]
    while (context.run.retried or context.run.takeover) and history[-1].role == "assistant":
        del history[-1]  # A reply that was unusable or cut short, which a model would only extend.
    own = max(number for number, message in enumerate(history) if message.role == "user")
    user_message = history[own]
    text = "" if context.input in (None, "") else user_message.text
    if node.prompt:
        text = values.fill_text(node.prompt, context.state)
    if (page := context.request.page) and page.context:
        # A page's text is the user's, so it stays out of the system prompt.
        text = f"{page.context_text}\n\n{text}"
    media = (
        [p for p in user_message.content if p["type"] != "text"]
        if isinstance(user_message.content, list)
        else []
    )
    words = [{"type": "text", "text": text}] if text.strip() else []
    content = [*words, *media] if media else (text if words else _NOTHING)
    history[own] = user_message.model_copy(update={"content": content})
    return history[own:] if node.context == "isolated" and not context.assignment.place else history
