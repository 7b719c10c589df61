"""The outside servers of a stored release. Its database names them, so their ports are fixed."""

from contextlib import ExitStack
from queue import Queue
from types import SimpleNamespace

from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from tests.infra.clients.mcp.asking_server import AskingServer, question
from tests.support.a2a_agents import AnyTaskStore, RemoteAgent, ask, done
from tests.support.agents import AgentServer, call, echo_results, interrupt, say
from tests.support.serving import serve_in_thread
from tests.support.siem import siem_server
from tests.support.tool_server import ToolServer

# Below the range from which systems pick free ports.
AGENTS, TOOLS, ASKING, REMOTE, RECEIVER, SIEM = range(28_471, 28_477)

_DOES = {
    "lose": call("die"),
    "ask": interrupt("Sure?"),
    "book": call("book", {"rounds": [{"a": question()}]}),
    "paint": call("paint"),
    "delegate": call("invoke_agent", {"agentId": "helper", "message": "pay delegated"}),
}


def _step(body):
    if body.get("resume"):
        return say("Answered")
    if (last := body["messages"][-1])["role"] == "tool":
        return echo_results
    word, _, rest = last["content"].partition(" ")
    if word == "pay":
        return call("pay", {"amount": 1, "to": rest})
    return _DOES.get(word) or say(f"Heard {last['content']}")


class World(ExitStack):
    """While a release is recorded, its webhook is away and its remote agent asks a question."""

    def __init__(self, folder, contents=None):
        super().__init__()
        self._folder, self._contents, self._is_recorded = folder, contents, contents is None
        self.notices = Queue()

    def __enter__(self):
        self.agent = self.enter_context(AgentServer(AGENTS)).add(_step)
        self.tools = self.enter_context(ToolServer(port=TOOLS))
        self.asking = self.enter_context(AskingServer(self._folder / "log", f"--port={ASKING}"))
        self.remote = RemoteAgent(ask("Which city?") if self._is_recorded else done("Booked"))
        self.remote.url = f"http://127.0.0.1:{REMOTE}"
        if not self._is_recorded:
            task = SimpleNamespace(**self._contents["remoteTask"])
            self.remote.store = AnyTaskStore([SimpleNamespace(task=task)])
        self.callback(self.remote.start().stop)
        receiver = Starlette(routes=[Route("/", self._receive, methods=["POST"])])
        self.receiver_url = self.enter_context(serve_in_thread(receiver, RECEIVER))
        self.siem = self.enter_context(siem_server(SIEM))
        return self

    async def _receive(self, request):
        self.notices.put((await request.body(), dict(request.headers)))
        return Response(status_code=503 if self._is_recorded else 204)
