"""All that the verdicts read: the outsiders' records, and what the API says at the end."""

from collections import defaultdict
from datetime import datetime

from tests.chaos.agent import delegated_prompt, prompt_for
from tests.chaos.witness import Write

OPEN_CIRCUIT = "calls to this tool's server failed, so this one was not sent"


class Evidence:
    def __init__(self, admin, stories, witness, agent, provider, faults, client, gauges):
        self.stories, self.witness, self.agent = list(stories.values()), witness, agent
        self.provider, self.faults, self.client, self.gauges = provider, faults, client, gauges
        self.calls = {call.ref: (each, call) for each in self.stories for call in each.run.calls}
        self.runs = admin.items("/api/runs", limit=1000)
        self._runs = {run["sessionId"]: run for run in self.runs if not run["parentRunId"]}
        self._runs |= {run["id"]: run for run in self.runs}
        pending = admin.items("/api/surfaces", status="pending")
        self.asking = {surface["rootRunId"] for surface in pending}
        self.events, self._by_call = defaultdict(list), defaultdict(list)
        self._call_ids = {}
        for event in admin.audit(limit=1000):
            self.events[event["type"]].append(event)
            if id := event["data"].get("callId"):
                self._by_call[id].append(event)
                self._call_ids[event["runId"], event["data"].get("tool")] = id
        # Memory is inside the orchestrator, so its own list has to stand in for a witness.
        for entry in admin.items("/api/memory", limit=1000):
            arguments = {name: entry[name] for name in ("content", "entity", "scope")}
            at = datetime.fromisoformat(entry["createdAt"]).timestamp()
            witness.record(Write(entry["entity"], "memory_store", arguments, at))
        self.results = {each.run.name: self._results(admin, each) for each in self.stories}
        self.refused_by_circuit = {
            ref
            for ref, (story, call) in self.calls.items()
            if self.events["tool:circuit"] and OPEN_CIRCUIT in self._result(story, call)
        }

    def run_of(self, story):
        return next((self._runs[id] for id in story.ids if id in self._runs), None)

    def about(self, type, **data):
        return [event for event in self.events[type] if data.items() <= event["data"].items()]

    def events_of(self, write, type):
        """A write with no key is the only call to its tool in its run."""
        run = self.run_of(self.calls[write.ref][0])
        id = write.key or (run and self._call_ids.get((run["id"], write.tool)))
        return [event for event in self._by_call.get(id, []) if event["type"] == type]

    def _results(self, admin, story):
        if story.result is not None:
            return [story.result]
        if story.run.cancel and (run := self.run_of(story)):
            return [message["content"] for message in admin.messages(run, "tool")]
        return self.agent.results.get(prompt_for(story.run), [])

    def _result(self, story, call):
        if call.tool == "hand_over":
            return str(self.agent.results.get(delegated_prompt(call)))
        return str(dict(zip(story.run.calls, self.results[story.run.name], strict=False)).get(call))
