"""The requester and the approvers. They repeat a request only if it got no 2xx."""

import json
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

import httpx
from httpx_sse import EventSource

from tests.chaos import plan
from tests.support.stack import submission

ENDED = ("completed", "failed", "cancelled")
LAST_EVENTS = ("RUN_FINISHED", "RUN_ERROR")


class OutOfTime(Exception):
    pass


@dataclass
class Story:
    """What the people did about one run, and what they were promised."""

    run: plan.Run
    id: str | None = None
    approved_at: dict = field(default_factory=dict)
    """When each approver first sent a yes, by the call's ref."""
    answers: dict = field(default_factory=dict)
    """The status that each vote got, by surface and voter."""
    cancel_status: int | None = None
    streamed: list = field(default_factory=list)
    """The id and type of each event that its reader got."""


class People:
    def __init__(self, apis, tokens, witness, over):
        self._apis, self._tokens, self._witness, self._over = apis, tokens, witness, over
        self._turn = count()
        self.failed_requests = Counter()
        self.statuses = Counter()

    def send(self, who, method, path, body=None, headers=None, **params):
        """To each API in turn, as a load balancer would, until one answers."""
        headers = {"Authorization": f"Bearer {self._tokens[who]}", **(headers or {})}
        while not self._over.is_set():
            api = self._apis[next(self._turn) % len(self._apis)]
            try:
                response = api.request(method, path, json=body, headers=headers, params=params)
            except httpx.TransportError:
                self.failed_requests["no answer"] += 1
            else:
                self.statuses[response.status_code] += 1
                if not response.is_server_error:
                    return response
                self.failed_requests[str(response.status_code)] += 1
            self._over.wait(0.3)
        raise OutOfTime

    def see_through(self, story):
        run = story.run
        self._over.wait(run.starts_after)
        declared = json.dumps([(call.tool, call.arguments) for call in run.calls])
        body, key = {"agentId": "agent", "input": declared}, {"Idempotency-Key": run.name}
        started = self.send("requester", "POST", "/api/runs", body, key)
        story.id = started.raise_for_status().json()["id"]
        if run.cancel == "writing":
            while not self._witness.of(run.calls[0].ref) and self._attend(story, wait=0):
                self._over.wait(0.2)
            self._cancel(story)
        while self._attend(story, wait=5):
            self._over.wait(0.2)

    def follow(self, story):
        """Reads the run's stream to its end, going on at another API whenever it breaks."""
        while not story.streamed or story.streamed[-1][1] not in LAST_EVENTS:
            if self._over.wait(0.3):
                raise OutOfTime
            if story.id:
                with suppress(httpx.TransportError):
                    self._read_on(story)

    def _read_on(self, story):
        last = story.streamed[-1][0] if story.streamed else 0
        headers = {
            "Authorization": f"Bearer {self._tokens['requester']}",
            "Last-Event-ID": str(last),
        }
        api = self._apis[next(self._turn) % len(self._apis)]
        with api.stream("GET", f"/api/runs/{story.id}/events", headers=headers) as response:
            for event in EventSource(response).iter_sse() if response.is_success else ():
                if event.data:
                    story.streamed.append((int(event.id), event.json()["type"]))
                if self._over.is_set():
                    return

    def _attend(self, story, wait):
        """Answers what is pending. False once the run has ended, or is gone."""
        found = self.send("requester", "GET", f"/api/runs/{story.id}", wait=wait)
        if not found.is_success or found.json()["status"] in ENDED:
            return False
        if found.json()["status"] == "awaiting_input":
            pending = self.send("admin", "GET", "/api/surfaces", status="pending", runId=story.id)
            for surface in pending.json()["items"]:
                self._answer(story, surface)
        return True

    def _answer(self, story, surface):
        ref = surface["toolCall"]["arguments"]["ref"]
        call = next(call for call in story.run.calls if call.ref == ref)
        first, second = plan.APPROVERS
        if surface["kind"] == "outcome_unknown":
            truth = "succeeded" if self._witness.of(ref) else "retry"
            for judge in ["admin"] if call.fate == "free" else plan.APPROVERS:
                self._vote(story, surface, judge, selected=[truth])
        elif story.run.cancel == "asked":
            self._approve(story, surface, first)
            self._cancel(story)
        elif call.fate == "rejected":
            self._approve(story, surface, first)
            self._vote(story, surface, second, confirmed=False)
        elif call.fate != "edited":
            self._approve(story, surface, first)
            self._approve(story, surface, second)
        elif surface["toolCall"]["arguments"] == call.arguments:
            self._approve(story, surface, first, editedArgs=call.allowed_arguments)
        else:
            self._approve(story, surface, second)

    def _approve(self, story, surface, who, **more):
        ref = surface["toolCall"]["arguments"]["ref"]
        story.approved_at.setdefault(ref, {}).setdefault(who, time.time())
        self._vote(story, surface, who, confirmed=True, **more)

    def _vote(self, story, surface, who, **context):
        if (surface["id"], who) not in story.answers:
            path = f"/api/surfaces/{surface['id']}/resolve"
            response = self.send(who, "POST", path, submission(**context))
            story.answers[surface["id"], who] = _status(response)

    def _cancel(self, story):
        if story.cancel_status is None:
            response = self.send("requester", "POST", f"/api/runs/{story.id}/cancel", wait=0)
            story.cancel_status = _status(response)


def _status(response):
    """Coming too late is the only refusal that these people should meet."""
    if response.status_code != httpx.codes.CONFLICT:
        response.raise_for_status()
    return response.status_code
