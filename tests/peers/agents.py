"""Real A2A agents, each in an environment of its own and with its framework's default card."""

import subprocess
import time
from base64 import b64encode
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from uuid import uuid4

import httpx

from agentic_sdk.cli.ports import ReservedPort
from tests.peers.install import python_environment

_START_SECONDS = 120
_FILE = {"type": "data", "value": b64encode(b"%PDF-1.7").decode(), "mimeType": "application/pdf"}


@contextmanager
def serving(python, program):
    reserved = ReservedPort()
    url = f"http://127.0.0.1:{reserved.number}"
    with subprocess.Popen(
        [python, Path(__file__).with_name(program), str(reserved.number)]
    ) as agent:
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not has_card(url):
                assert agent.poll() is None, f"{program} ended"
                assert time.monotonic() < deadline, f"{program} did not start"
                time.sleep(0.2)
            yield url
        finally:
            agent.kill()


def has_card(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/.well-known/agent-card.json").is_success
    return False


def check(folder, program, requirements, admin, scratch):
    """Holds a conversation of two turns. The second has a file."""
    python = python_environment(scratch, folder, "uvicorn", *requirements) / "python"
    with serving(python, program) as url:
        agent = admin.post("/api/agents", {"name": uuid4().hex, "a2aUrl": url})["id"]
        first = admin.run("one", agent)
        assert first["output"] == "one", first
        parts = [{"type": "text", "text": "two"}, {"type": "document", "source": _FILE}]
        second = admin.run(parts, agent, sessionId=first["sessionId"])
    assert second["output"] == "one | two | application/pdf b'%PDF-1.7'", second
    return second["output"]


CHECKS = {
    "fasta2a 2.1.1": partial(
        check, "fasta2a-2", "fasta2a_agent.py", ["fasta2a==2.1.1", "pydantic-ai-slim==2.85.0"]
    ),
    "fasta2a 0.6.0": partial(
        check, "fasta2a-0", "fasta2a_agent.py", ["fasta2a==0.6.0", "pydantic-ai-slim==1.70.0"]
    ),
    "google-adk 2.17.1": partial(check, "adk", "adk_agent.py", ["google-adk[a2a]==2.17.1"]),
}
