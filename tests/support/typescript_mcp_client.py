"""Using /mcp with the official TypeScript client, which validates more strictly than Python's."""

import json
import subprocess
from contextlib import contextmanager

from tests.support.mcp_callers import bearer
from tests.support.node import NODE_MODULES, node


class TypeScriptClient:
    def __init__(self, process):
        self._process = process
        self.tools = json.loads(process.stdout.readline())["tools"]

    def _ask(self, command):
        print(json.dumps(command), file=self._process.stdin, flush=True)
        answer = json.loads(self._process.stdout.readline())
        assert "thrown" not in answer, answer
        return answer

    def call(self, name, arguments, **meta):
        return self._ask({"name": name, "arguments": arguments, "_meta": meta})

    def tools_after_a_change(self):
        return self._ask(None)["tools"]


@contextmanager
def typescript_client(url, key):
    config = json.dumps({"url": f"{url}/mcp", "headers": bearer(key)})
    command = [node(), NODE_MODULES.parent / "mcp_calls.mjs", config]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, encoding="utf-8", **pipes) as process:
        try:
            yield TypeScriptClient(process)
        finally:
            process.kill()
