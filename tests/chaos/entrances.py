"""The requester, who sees a run through to its end at each of the entrances."""

import json
import time
from dataclasses import dataclass, field
from uuid import uuid4

from tests.chaos import plan
from tests.chaos.agent import prompt_for
from tests.chaos.client import OutOfTime, Refused, checked
from tests.chaos.witness import SCHEMA, Write

ENDED = ("completed", "failed", "cancelled")
LAST_EVENTS = ("RUN_FINISHED", "RUN_ERROR")
INTERNAL_ERROR = -32603


@dataclass
class Story:
    """What people did about one run, and what they were promised."""

    run: plan.Run
    ids: set = field(default_factory=set)
    """Every id that the run was said to have. AG-UI names its session."""
    approved_at: dict = field(default_factory=dict)
    """When each approver first sent a yes, by the call's ref."""
    answers: dict = field(default_factory=dict)
    """The status that each vote got, by surface and voter."""
    cancel_status: int | None = None
    streamed: list = field(default_factory=list)
    """The id and type of each event that its reader got."""
    result: str | None = None
    """What the caller of a single call was told."""
    last_heard: object = None
    trouble: str | None = None


class Requester:
    def __init__(self, client, witness):
        self._client, self._witness = client, witness

    def see_through(self, story):
        try:
            getattr(self, f"_{story.run.entrance.replace('-', '_')}")(story)
        except OutOfTime:
            story.trouble = f"did not end in time, and last heard {story.last_heard!s:.1500}"
        except Refused as refusal:
            story.trouble = str(refusal)
        if story.trouble:
            print(f"{story.run.name}: {story.trouble:.200}", flush=True)

    def cancel(self, story, run_id):
        if story.cancel_status is None:
            response = self._client.send("requester", "POST", f"/api/runs/{run_id}/cancel", wait=0)
            story.cancel_status = status_of(response)

    def _runs(self, story):
        run, client = story.run, self._client
        body, key = {"agentId": "agent", "input": prompt_for(run)}, {"Idempotency-Key": run.name}
        story.ids.add(id := checked(client.send("requester", "POST", "/api/runs", body, key))["id"])
        for _ in client.tries(0.2) if run.cancel == "writing" else ():
            found = checked(client.send("requester", "GET", f"/api/runs/{id}"))
            if self._witness.of(run.calls[0].ref) or found["status"] in ENDED:
                self.cancel(story, id)
                break
        for _ in client.tries():
            after = {"Last-Event-ID": str(story.streamed[-1][0] if story.streamed else 0)}
            for number, event in client.stream(
                "requester", "GET", f"/api/runs/{id}/events", None, after
            ):
                story.streamed.append((int(number), event["type"]))
            if story.streamed and story.streamed[-1][1] in LAST_EVENTS:
                return

    def _ag_ui(self, story):
        run = story.run
        messages = [{"id": run.name, "role": "user", "content": prompt_for(run)}]
        body = {"threadId": run.name, "protocolVersion": "1.0", "messages": messages}
        body["tools"] = [{"name": "show", "description": "Shows it.", "parameters": SCHEMA}]
        for _ in self._client.tries(0.5):
            carried = {message.get("toolCallId") for message in messages}
            request = "POST", "/api/agents/agent/ag-ui", body | {"runId": uuid4().hex}
            events = [event for _, event in self._client.stream("requester", *request)]
            if not events:
                continue
            story.last_heard = [each["type"] for each in events], events[-1]
            if events[-1]["type"] == "RUN_ERROR":
                if events[-1].get("code") not in ("unavailable", "server_stopping"):
                    raise Refused(json.dumps(events[-1]))
                continue
            story.ids.add(events[0]["metadata"]["sessionId"])
            if events[-1]["type"] != "RUN_FINISHED":
                continue
            outcome = events[-1].get("outcome", {})
            # A call that is pending again after its result was taken runs again, as in a page.
            for id in (pending := outcome.get("pendingToolCallIds", [])):
                arguments = _arguments_in(events, id) or _planned(story, "show")
                self._ran_here(story, "show", arguments)
                if id not in carried:
                    result = {"role": "tool", "toolCallId": id, "content": "done"}
                    messages.append({"id": uuid4().hex, **result})
            if not pending and outcome.get("type") != "interrupt":
                return

    def _a2a(self, story):
        message = {"messageId": story.run.name, "role": "ROLE_USER"}
        message["parts"] = [{"text": prompt_for(story.run)}]
        for _ in self._client.tries(0.5):
            request = "SendMessage", {"message": message}, {"A2A-Version": "1.0"}
            if result := self._json_rpc("requester", "/a2a/agent", *request):
                story.ids.add(result["task"]["id"])
                state = result["task"]["status"]["state"].removeprefix("TASK_STATE_")
                if state in ("COMPLETED", "FAILED", "CANCELED"):
                    return

    def _mcp(self, story):
        (call,) = story.run.calls
        meta = {"orchestrator/idempotencyKey": call.ref}
        params = {"name": call.tool, "arguments": call.arguments, "_meta": meta}
        headers = {"Accept": "application/json, text/event-stream"}
        headers["Mcp-Protocol-Version"] = "2025-11-25"
        for _ in self._client.tries():
            if result := self._json_rpc("key", "/mcp", "tools/call", params, headers):
                text = result["content"][-1]["text"]
                if id := result.get("_meta", {}).get("orchestrator/runId"):
                    story.ids.add(id)
                if not (result.get("isError") and "approval_pending" in text):
                    story.result = text
                    return

    def _calls(self, story):
        (call,), send = story.run.calls, self._client.send
        body, key = {"tool": call.tool, "arguments": call.arguments}, {"Idempotency-Key": call.ref}
        for _ in self._client.tries():
            answer = checked(send("key", "POST", "/api/calls", body, key, wait=20))
            story.ids.add(answer["runId"])
            story.last_heard = answer
            if answer["status"] == "run":
                self._ran_here(story, call.tool, answer["arguments"])
                report = {"result": "done", "attempt": answer["attempt"]}
                answer = checked(send("key", "POST", f"/api/calls/{answer['id']}/result", report))
            if answer["status"] == "finished":
                story.result = json.dumps(answer.get("error") or answer.get("result"))
                return

    def _ran_here(self, story, tool, arguments):
        self._witness.record(Write(arguments["ref"], tool, arguments, time.time()))

    def _json_rpc(self, who, path, method, params, headers):
        """None if it must be asked again."""
        body = {"jsonrpc": "2.0", "id": uuid4().hex, "method": method, "params": params}
        messages = [each for _, each in self._client.stream(who, "POST", path, body, headers)]
        answer = next((message for message in messages if "id" in message), {})
        if error := answer.get("error"):
            if error["code"] != INTERNAL_ERROR:
                raise Refused(json.dumps(error))
            # Both protocols report an outage as an internal error, and ask for another try.
            status = 503 if "again" in error["message"] else 500
            self._client.statuses.append(status)
            self._client.failed_requests[str(status)] += 1
        return answer.get("result")


def _arguments_in(events, call_id):
    for event in reversed(events):
        for message in event.get("messages", []):
            for call in message.get("toolCalls", []):
                if call["id"] == call_id:
                    return json.loads(call["function"]["arguments"])
    its = [event for event in events if event.get("toolCallId") == call_id]
    text = "".join(event["delta"] for event in its if event["type"] == "TOOL_CALL_ARGS")
    return json.loads(text) if text else None


def _planned(story, tool):
    """For a call whose arguments came in an earlier response."""
    return next(call.arguments for call in story.run.calls if call.tool == tool)


def status_of(response):
    """Coming too late is the only refusal that these people should meet."""
    if response.status_code != 409:
        checked(response)
    return response.status_code
