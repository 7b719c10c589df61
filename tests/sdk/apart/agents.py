"""CrewAI and AutoGen agents, run from `.venv-frameworks`: python agents.py FRAMEWORK PORT

Their model is the test's own server, reached through each framework's real OpenAI client.
"""

import gc
import os
import runpy
import socket
import sys
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

from agentic_sdk import AgenticAgent, create_server


def note(text: str) -> str:
    """Writes a note down."""
    if text == "unwritable":
        raise OSError("The password hunter2 was refused.")
    with Path("notes").open("a") as notes:
        print(text, file=notes)
    return f"noted {text}"


class Receipt(BaseModel):
    total: int


def crewai_adapters():
    from crewai import LLM, Agent, Crew, Task
    from crewai.tools import tool

    from agentic_sdk.adapters.crewai import CrewAIAdapter

    model, without_calls = LLM(model="gpt-4o"), LLM(model="gpt-4o")
    without_calls.supports_function_calling = lambda: False

    def crew(llm=model, member=None, task=None, tasks=1, **options):
        persona = {"role": "Clerk", "goal": "Pay", "backstory": "Be exact."} | (member or {})
        clerk = Agent(llm=llm, tools=[tool(note)], **persona)
        fields = {"expected_output": "A line", "agent": clerk} | (task or {})
        steps = [Task(description=f"Do step {n}.", **fields) for n in range(tasks)]
        return Crew(agents=[clerk], tasks=steps, **options)

    crews = {
        "plain": crew(),
        "text": crew(without_calls),
        "two-tasks": crew(tasks=2),
        "background": crew(task={"async_execution": True}),
        "timed": crew(member={"max_execution_time": 60, "inject_date": True}),
        "guarded": crew(task={"guardrail": lambda out: (out.raw != "Soon.", out.raw)}),
        "managed": crew(task={"agent": None}, process="hierarchical", manager_llm=model),
        "typed": crew(task={"output_pydantic": Receipt}),
        "responses": crew(LLM(model="gpt-4o", api="responses")),
        "two-models": crew(task={"agent": None}, process="hierarchical", manager_llm="gpt-4.1"),
        "terminal": crew(task={"human_input": True}),
    }
    return {name: lambda each=each: CrewAIAdapter(each) for name, each in crews.items()}


def crewai_telemetry_is_off():
    from crewai.execution import _tracing_disabled
    from crewai_core.telemetry import Telemetry

    return [Telemetry._is_telemetry_disabled(), _tracing_disabled(None)]


def autogen_adapters():
    from autogen_core.model_context import BufferedChatCompletionContext
    from autogen_ext.models.openai import OpenAIChatCompletionClient

    from agentic_sdk.adapters.autogen import AutoGenAdapter

    plain = {
        "model_client": OpenAIChatCompletionClient(model="gpt-4o-2024-08-06"),
        "system_message": "Be exact.",
        "tools": [note],
        "model_context": BufferedChatCompletionContext(50),
    }
    component = {"provider": "OpenAIChatCompletionClient", "config": {"model": "gpt-4o-2024-08-06"}}
    configs = {"plain": plain, "streamed": {"model_client": component, "model_client_stream": True}}
    return {name: lambda c=c: AutoGenAdapter(agent_config=c) for name, c in configs.items()}


class Adapted(AgenticAgent):
    def __init__(self, adapter):
        self._adapter = adapter

    async def on_turn(self, request):
        return await self._adapter().handle_turn(request)


def stay_on_this_machine(event, arguments):
    """A new release may phone home in a new way. That is stopped, and fails the tests."""
    if event in ("socket.getaddrinfo", "socket.connect"):
        host = arguments[1][0] if event == "socket.connect" else arguments[0]
        if host not in ("127.0.0.1", b"127.0.0.1"):
            Path("outside-host").write_text(str(host))
            raise PermissionError(f"Tests do not contact {host}.")


if __name__ == "__main__":
    sys.addaudithook(stay_on_this_machine)
    gc.disable()  # collecting is a third of what these imports cost, and the process is brief
    app = FastAPI()
    adapters = {"crewai": crewai_adapters, "autogen": autogen_adapters}[sys.argv[1]]()
    for name, adapter in adapters.items():
        app.mount(f"/{name}", create_server(Adapted(adapter)))
    app.get("/crewai-telemetry-is-off")(crewai_telemetry_is_off)
    app.mount("/documented", create_server(runpy.run_path("documented.py")["agent"]))
    listener = socket.create_server(("127.0.0.1", int(sys.argv[2])))
    print(listener.getsockname()[1], flush=True)
    os.dup2(2, 1)  # nobody reads the pipe from here on
    uvicorn.Server(uvicorn.Config(app, loop="asyncio", log_level="warning")).run([listener])
