"""A Pydantic AI agent with a scripted model, on a real fasta2a server. It takes a port."""

import sys

import uvicorn
from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart, UserPromptPart
from pydantic_ai.models.function import FunctionModel


def repeat(messages, _):
    """Lists what the user has sent in this conversation."""
    heard = []
    for part in (p for message in messages for p in message.parts):
        if isinstance(part, UserPromptPart):
            given = [part.content] if isinstance(part.content, str) else part.content
            heard += [x if isinstance(x, str) else f"{x.media_type} {x.data!r}" for x in given]
    return ModelResponse([TextPart(" | ".join(heard))])


agent = Agent(FunctionModel(repeat), name="echo")
try:
    from fasta2a.pydantic_ai import agent_to_a2a

    app = agent_to_a2a(agent)
except ImportError:  # With fasta2a 0.6, the bridge is part of Pydantic AI.
    app = agent.to_a2a()

uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
