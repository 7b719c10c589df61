"""One job for each feature. Each sets up for a size, and returns the request that is timed."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Any
from uuid import uuid4

from benchmarks.contenders.ours import Ours

Once = Callable[[], Awaitable[object]]

_SYLLABLES = ["ba", "con", "de", "fi", "gor", "hu", "ké", "lim", "mo", "nat", "pra", "ru", "sto"]
_EXPORT = "/api/audit/export"
_EVERYTHING = ["read", "write", "execute"]
# The usual policy reads an argument of every tool, which `memory_search` does not have.
_POLICY = 'forbid (principal, action, resource == Tool::"guarded");'


def prose(characters: int, seed: int = 0) -> str:
    """Text that is not all ASCII, with a number or an email address every few lines."""
    random, text = Random(seed), ""
    while len(text) < characters:
        words = ["".join(random.choices(_SYLLABLES, k=random.randint(1, 3))) for _ in range(12)]
        extra = [f"{words[0]}@example.com", f"{random.randrange(10**8)}", "2026-03-14", *words]
        text += f"{' '.join(words)} {random.choice(extra)}. "
    return text[:characters]


@dataclass(frozen=True)
class Features:
    serve: Ours
    peer_url: str

    async def runs(self, characters: int, history: int) -> Once:
        agent = await self._agent()
        session, _ = await self._session(agent, history)
        return partial(self._run, agent, prose(characters), sessionId=session)

    async def ag_ui(self, characters: int, history: int) -> Once:
        agent, text = await self._agent(), prose(characters)
        session, earlier = await self._session(agent, history)

        async def once() -> None:
            messages = [*earlier, {"id": uuid4().hex, "role": "user", "content": text}]
            body = {"threadId": session or uuid4().hex, "runId": uuid4().hex, "messages": messages}
            path = f"/api/agents/{agent}/ag-ui"
            response = await self.serve.http.post(path, json=body | {"protocolVersion": "1.0"})
            assert '"RUN_FINISHED"' in response.text, response.text[-500:]

        return once

    async def a2a(self, characters: int, history: int) -> Once:
        agent, parts = await self._agent(), [{"text": prose(characters)}]
        session, _ = await self._session(agent, history)

        async def once() -> None:
            message = {"messageId": uuid4().hex, "role": "ROLE_USER", "parts": parts}
            params = {"message": message | {"contextId": session or ""}}
            call = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": params}
            response = await self.serve.http.post(
                f"/a2a/{agent}", json=call, headers={"A2A-Version": "1.0"}
            )
            assert "TASK_STATE_COMPLETED" in response.text, response.text[:500]

        return once

    async def delegation(self, children: int, *, remote: bool) -> Once:
        parent = await self._agent()
        child = await (self._agent(a2aUrl=f"{self.peer_url}/a2a") if remote else self._agent())
        await self.serve.request(f"/api/agents/{parent}/delegates", {"agentId": child})
        calls = [["invoke_agent", {"agentId": child, "message": prose(200)}]] * children
        return partial(self._run, parent, json.dumps(calls))

    async def sequence(self, steps: int) -> Once:
        return await self._flow(kind="sequential", steps=_steps(steps))

    async def branches(self, steps: int) -> Once:
        return await self._flow(kind="parallel", branches=_steps(steps))

    async def loop(self, passes: int) -> Once:
        bounds = {"maxIterations": passes, "onMaxIterations": "continue"}
        return await self._flow(
            kind="sequential", steps=_steps(1), until="{{step0}} == 'done'", **bounds
        )

    async def guardrails(self, characters: int, rules: int) -> Once:
        """The two built-in detectors, and rules of ten patterns each, on the input and output."""
        agent = await self._agent()
        detectors: list[dict[str, Any]] = [{"detector": "secrets"}, {"detector": "personal-data"}]
        detectors += [
            {"detector": "patterns", "patterns": [rf"(?i)\bcase-{r}-{n}\d+\b" for n in range(10)]}
            for r in range(rules - len(detectors))
        ]
        for detector in detectors:
            about = {"name": uuid4().hex, "action": "redact", "agents": [agent]}
            await self.serve.request("/api/guardrails", about | detector)
        return partial(self._run, agent, prose(characters))

    async def memory(self, entries: int, *, by_meaning: bool) -> Once:
        agent = await self._agent()
        tool = {"name": "memory_search", "mcpEndpoint": "mcp://orchestrator/memory_search"}
        model = {"provider": "openai", "name": "small", "baseUrl": f"{self.peer_url}/v1"}
        resources = {
            "tools": [tool],
            "grants": [{"toolId": tool["name"], "agentId": agent, "permissions": _EVERYTHING}],
            "memorySettings": [{"embeddingModel": model if by_meaning else None}],
            "policies": [{"name": "limit", "cedar": _POLICY}],
        }
        await self.serve.request("/api/apply", {"resources": resources})
        search = json.dumps([["memory_search", {"query": prose(60), "scope": "agent"}]])
        for first in range(0, entries, 200):
            batch = [
                {"scope": "agent", "agentId": agent, "content": prose(200, seed)}
                for seed in range(first, first + 200)
            ]
            await self.serve.request("/api/memory/import", {"entries": batch})
            found = json.loads(await self._run(agent, search))  # which embeds the new entries
            assert found["entries"], found
            assert "note" not in found, found
        return partial(self._run, agent, search)

    async def evaluation(self, cases: int) -> Once:
        agent, texts = await self._agent(), [prose(200, seed) for seed in range(cases)]
        dataset = {"name": agent, "cases": [{"input": text, "expected": text} for text in texts]}
        await self.serve.request("/api/datasets", dataset)

        async def once() -> None:
            body = {"agentId": agent, "datasetId": agent}
            evaluation = await self.serve.request("/api/evaluations?wait=120", body)
            assert evaluation["passed"] == cases, evaluation

        return once

    async def export(self, events: int) -> Once:
        """Exports the start of the trail, which the other jobs have mostly filled."""
        while len(lines := (await self.serve.http.get(_EXPORT)).text.splitlines()) < events + 2:
            await asyncio.gather(*(self.serve.turn("write 10") for _ in range(10)))
        until = json.loads(lines[events])["at"]

        async def once() -> None:
            response = await self.serve.http.get(_EXPORT, params={"to": until})
            trailer = json.loads(response.text.splitlines()[-1])
            assert trailer["count"] > 0.9 * events, trailer

        return once

    async def _agent(self, **address: str) -> str:
        name, address = f"a{uuid4().hex}", address or {"agUiUrl": f"{self.peer_url}/scripted"}
        await self.serve.request("/api/agents", {"name": name, **address})
        return name

    async def _session(self, agent: str, length: int) -> tuple[str | None, list[Any]]:
        if not length:
            return None, []
        messages = [
            {"id": str(n), "role": "assistant" if n % 2 else "user", "content": prose(300, n)}
            for n in range(length)
        ]
        session = {"id": uuid4().hex, "agentId": agent, "messages": messages}
        await self.serve.request("/api/sessions/import", {"sessions": [session]})
        return str(session["id"]), messages

    async def _flow(self, **manifest: object) -> Once:
        id = f"f{uuid4().hex}"
        agents = [{"manifest": json.dumps({"id": id, **manifest}), "source": "flow.yaml"}]
        await self.serve.request("/api/agents/import", {"agents": agents})
        return partial(self._run, id, prose(2000))

    async def _run(self, agent: str, input: str, **fields: object) -> str:
        body = {"agentId": agent, "input": input, **fields}
        run = await self.serve.request("/api/runs?wait=120", body)
        assert run["status"] == "completed", run["error"]
        return str(run["output"])


def _steps(count: int) -> list[dict[str, Any]]:
    """Tool steps that each return their input."""
    params = {"text": "{{userQuery}}"}
    tool = {"kind": "mcp", "server": "instant", "name": "read", "params": params}
    return [{"agent": {"id": f"step{n}", "kind": "tool", "tool": tool}} for n in range(count)]
