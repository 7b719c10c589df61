"""Whatever goes wrong, the hook denies, because the assistant would otherwise run the tool."""

import json
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import pytest

from agentic_sdk.hooks.events import MAX_INPUT_BYTES
from tests.hooks.assistants import AGENTIC, is_silent

one_assistant = pytest.mark.parametrize("name", ["claude-code"])
RUN = json.dumps({"status": "run", "arguments": {"command": "ls"}}).encode()


@contextmanager
def answering(assistant, response=None, *, drips=False):
    """Points the hook at a server that sends these bytes. With none, it refuses connections."""
    done = threading.Event()

    def serve():
        with suppress(OSError), listener.accept()[0] as peer:
            peer.recv(2**16)
            peer.sendall(response)
            while drips and not done.wait(0.05):
                peer.sendall(b"x")

    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        assistant.variables |= {"AGENTIC_PLATFORM_URL": url, "AGENTIC_AGENT_KEY": "aok_key"}
        if response is not None:
            listener.listen()
            threading.Thread(target=serve, daemon=True).start()
        yield
        done.set()


def test_no_key(unconnected):
    assert "AGENTIC_AGENT_KEY" in unconnected.denial(unconnected.send(unconnected.before()))


def test_a_server_that_is_down_stops_calls_and_prompts(unconnected):
    with answering(unconnected):
        call = unconnected.send(unconnected.before())
        prompt = unconnected.send(unconnected.prompt("Go")).output
        result = unconnected.send(unconnected.after(unconnected.before(), "files")).output

    assert "orchestrator serve" in unconnected.denial(call)
    if unconnected.name == "cursor":
        assert prompt["continue"] is False
    else:
        assert prompt["decision"] == "block"
    assert "The tool ran, so do not repeat it" in json.dumps(result)


@one_assistant
def test_a_server_that_never_finishes(unconnected):
    with answering(unconnected, b"HTTP/1.1 200 OK\r\nX-Slow: ", drips=True):
        answer = unconnected.send(unconnected.before(), "--timeout", "0.3")

    assert "no answer within 0.3 seconds" in unconnected.denial(answer)


@one_assistant
def test_an_input_that_never_ends(unconnected):
    assert "no answer within" in unconnected.denial(unconnected.send(None, "--timeout", "0.1"))


@one_assistant
@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (b"", "no complete HTTP response"),
        (b"HTTP/1.1 200 OK\r\n\r\n<html>", "status 200 and no JSON"),
        (b"HTTP/1.1 302 Found\r\nLocation: /login\r\n\r\n", "status 302"),
        (b"HTTP/1.1 204 No Content\r\n\r\n", "no known status"),
        (b'HTTP/1.1 200 OK\r\n\r\n{"status": "run"}', "no arguments"),
        (b'HTTP/1.1 200 OK\r\n\r\n{"status": "finished"}', "must not run"),
        (b"HTTP/1.1 200 OK\r\n\r\n" + RUN[:-1], "no JSON"),
        (b"HTTP/1.1 500 Error\r\n\r\n" + RUN, "answered 500"),
    ],
)
def test_an_answer_that_is_not_the_orchestrators(unconnected, response, cause):
    with answering(unconnected, response):
        assert cause in unconnected.denial(unconnected.send(unconnected.before()))


@one_assistant
def test_a_proxy_may_send_the_answer_in_chunks(unconnected):
    chunks = b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in (RUN[:20], RUN[20:], b""))

    with answering(unconnected, b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks):
        assert is_silent(unconnected.send(unconnected.before()))


@one_assistant
@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (b"", "not a JSON object"),
        (b"[]", "not a JSON object"),
        (b"\xff\xfe{", "not a JSON object"),
        pytest.param(b"[" * 100_000, "not a JSON object", id="deep"),
        ({"hook_event_name": "Later"}, "no event 'Later'"),
        ({"hook_event_name": "preToolUse", "cursor_version": "2.4"}, "Turn off Cursor's"),
        ({"tool_name": None}, "`tool_name`"),
        ({"tool_input": 5}, "`tool_input`"),
        ({"session_id": ""}, "`session_id`"),
        ({"cwd": "relative"}, "`cwd`"),
    ],
)
def test_bad_input(unconnected, event, cause):
    with answering(unconnected):
        answer = unconnected.send(unconnected.before() | event if type(event) is dict else event)

    assert cause in unconnected.denial(answer)


@one_assistant
def test_huge_input(unconnected):
    assert "64 MiB" in unconnected.denial(unconnected.send(b" " * (MAX_INPUT_BYTES + 1)))


@one_assistant
@pytest.mark.parametrize(
    "arguments", [["copilot"], ["codex", "--timeout"], ["codex", "--timeout", "nan"]]
)
def test_bad_arguments(unconnected, arguments):
    unconnected.command = [AGENTIC, "hook", *arguments]

    assert "Use: agentic hook" in unconnected.denial(unconnected.send(None))


@one_assistant
def test_a_module_that_does_not_load(unconnected, tmp_path):
    (tmp_path / "socket.py").write_text("raise ImportError('damaged')")
    unconnected.variables["PYTHONPATH"] = tmp_path

    assert "Reinstall" in unconnected.denial(unconnected.send(None))


def test_the_hook_imports_nothing_slow():
    program = "import sys, agentic_sdk.cli.main, agentic_sdk.hooks.process; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()

    slow = {"asyncio", "dataclasses", "http", "httpx", "pathlib", "rich", "ssl", "typer", "typing"}
    assert not slow & set(loaded)
