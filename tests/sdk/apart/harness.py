"""An agent's process in the frameworks' own environment, and a scripted model for it."""

import asyncio
import json
import os
import subprocess
import threading
from pathlib import Path

from fastapi import FastAPI, Request, Response

from agentic_sdk.cli.ports import ReservedPort
from tests.test_docs import ROOT, examples

PYTHON = ROOT / ".venv-frameworks/bin/python"
USAGE = {"prompt_tokens": 10, "completion_tokens": 3, "total_tokens": 13}


class ScriptedModel:
    """OpenAI's chat API. An answer is a text, a list of (tool, arguments), or an error status."""

    def __init__(self):
        self.answers, self.requests = [], []
        self.asked, self.may_answer = threading.Event(), threading.Event()
        self.app = FastAPI()
        self.app.post("/chat/completions")(self._complete)
        self.app.post("/responses")(self._respond)

    async def _respond(self, request: Request):
        """The Responses API, for an answer in text."""
        self.requests.append(body := await request.json())
        text = {"type": "output_text", "text": self.answers.pop(0), "annotations": []}
        message = {"type": "message", "id": "m", "role": "assistant", "content": [text]}
        return {"id": "reply", "model": body["model"], "status": "completed", "output": [message]}

    def will(self, *answers):
        self.answers, self.requests = list(answers), []
        self.asked.clear()
        self.may_answer.set()

    def read(self, position, role=None):
        messages = self.requests[position]["messages"]
        return [each.get("content") or "" for each in messages if role in (None, each["role"])]

    async def _complete(self, request: Request):
        self.requests.append(body := await request.json())
        self.asked.set()
        await asyncio.to_thread(self.may_answer.wait, 60)
        answer = self.answers.pop(0) if self.answers else 400
        if isinstance(answer, int):
            return Response(status_code=answer)
        message = {"role": "assistant", "content": answer}
        if isinstance(answer, list):
            message = {"role": "assistant", "tool_calls": [_call(*c) for c in enumerate(answer)]}
        choice = {"index": 0, "finish_reason": "stop"}
        reply = {"id": "reply", "created": 0, "model": body["model"], "usage": USAGE}
        if not body.get("stream"):
            return reply | {"choices": [choice | {"message": message}]}
        if not body.get("stream_options", {}).get("include_usage"):
            del reply["usage"]
        chunk = json.dumps(reply | {"choices": [choice | {"delta": message}]})
        return Response(f"data: {chunk}\n\ndata: [DONE]\n\n", media_type="text/event-stream")


def _call(position, call):
    function = {"name": call[0], "arguments": json.dumps(call[1])}
    return {"index": position, "id": f"call_{position}", "type": "function", "function": function}


def settings(folder, model_url):
    """No files outside the folder, and none of the developer's keys."""
    return dict(  # noqa: C408
        PATH=os.defpath,
        PYTHONPATH=ROOT / "sdk/python",
        HOME=folder,
        XDG_DATA_HOME=folder,
        OPENAI_BASE_URL=model_url,
        OPENAI_API_KEY="unused",
    )


class AgentProcess:
    def __init__(self, framework, folder, model_url):
        self._held = ReservedPort()
        self.framework, self.folder, self.port = framework, folder, self._held.number
        self._settings = settings(folder, model_url)
        shown = examples("docs/how-to/frameworks.md", "python")
        (example,) = (code for code in shown if f"adapters.{framework} " in code)
        (folder / "documented.py").write_text(example)

    def __enter__(self):
        assert PYTHON.exists(), "`make test` creates .venv-frameworks"
        self._process = subprocess.Popen(
            [PYTHON, Path(__file__).with_name("agents.py"), self.framework, str(self.port)],
            env=self._settings,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
        self.port = int(self._process.stdout.readline())
        return self

    def __exit__(self, *_):
        with self._process:
            self._process.kill()
        outside = self.folder / "outside-host"
        assert not outside.exists(), f"{self.framework} tried to reach {outside.read_text()}"

    def restart(self):
        self.__exit__()
        self.__enter__()

    def url(self, variant="plain"):
        return f"http://127.0.0.1:{self.port}/{variant}"

    def notes(self):
        return (self.folder / "notes").read_text().split()
