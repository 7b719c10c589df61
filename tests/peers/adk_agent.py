"""A Google ADK agent with a scripted model, served by ADK's own `to_a2a`. It takes a port."""

import sys

import uvicorn
from google.adk.a2a.utils.agent_to_a2a import to_a2a
from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmResponse
from google.genai.types import Content, Part


def look_up() -> str:
    """Looks something up."""
    return "found"


class Repeater(BaseLlm):
    """Calls its own tool, thinks, and then lists what the user has sent in this conversation."""

    async def generate_content_async(self, llm_request, stream=False):
        sent = [p for each in llm_request.contents if each.role == "user" for p in each.parts]
        if sent[-1].function_response:
            heard = [
                p.text or f"{p.inline_data.mime_type} {p.inline_data.data!r}"
                for p in sent
                if not p.function_response
            ]
            parts = [Part(text="Let me think.", thought=True), Part(text=" | ".join(heard))]
        else:
            parts = [Part.from_function_call(name="look_up", args={})]
        yield LlmResponse(content=Content(role="model", parts=parts))


agent = LlmAgent(name="echo", model=Repeater(model="scripted"), tools=[look_up])
uvicorn.run(to_a2a(agent), host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
