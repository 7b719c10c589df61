"""The people who watch the inbox, and answer each surface as the plan says."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import urlsplit

import httpx

from tests.chaos import plan
from tests.chaos.client import OutOfTime, Refused, checked
from tests.chaos.entrances import status_of
from tests.support.stack import NO_TLS, submission


class People:
    def __init__(self, client, requester, witness, stories):
        self._client, self._requester = client, requester
        self._witness, self._stories = witness, stories
        self._connecting = threading.Lock()
        self.consents = 0

    def attend(self):
        """Goes on until the experiment is over."""
        answering = {}
        with ThreadPoolExecutor(8) as pool, suppress(OutOfTime):
            for _ in self._client.tries(0.3, patience=float("inf")):
                for id in [id for id, answer in answering.items() if answer.done()]:
                    answering.pop(id).result()
                pending = self._client.send("admin", "GET", "/api/surfaces", status="pending")
                for surface in checked(pending)["items"]:
                    if surface["id"] not in answering and surface["kind"] != "client_tool":
                        answering[surface["id"]] = pool.submit(self._attend_to, surface)

    def connect(self):
        """An administrator consents at the OAuth provider. A fault may spoil the attempt."""
        send = self._client.send
        begun = send("admin", "POST", "/api/mcp-servers/protected/connect")
        with suppress(httpx.TransportError, Refused):
            back = urlsplit(httpx.get(checked(begun)["url"], verify=NO_TLS).headers["location"])
            cookie = {"Cookie": begun.headers["set-cookie"].partition(";")[0]}
            ended = send("admin", "GET", f"{back.path}?{back.query}", None, cookie)
            self.consents += ended.status_code == 303

    def _attend_to(self, surface):
        if surface["kind"] == "connect":
            with self._connecting:
                connections = checked(self._client.send("admin", "GET", "/api/connections"))
                if connections["items"][0]["status"] != "connected":
                    self.connect()
            return
        ref = surface["toolCall"]["arguments"]["ref"]
        story = self._stories[ref.partition("/")[0]]
        try:
            self._answer(story, next(call for call in story.run.calls if call.ref == ref), surface)
        except Refused as refusal:
            story.trouble = str(refusal)

    def _answer(self, story, call, surface):
        first, second = plan.APPROVERS
        if surface["kind"] == "outcome_unknown":
            truth = "succeeded" if self._witness.of(call.ref) else "retry"
            for judge in plan.APPROVERS if call.needs_approval else ["admin"]:
                self._vote(story, surface, judge, selected=[truth])
        elif story.run.cancel == "asked":
            self._approve(story, surface, first)
            self._requester.cancel(story, surface["rootRunId"])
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
            response = self._client.send(who, "POST", path, submission(**context))
            story.answers[surface["id"], who] = status_of(response)
