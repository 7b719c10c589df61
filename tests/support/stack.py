"""Talking to a running orchestrator over HTTP, as its users do."""

import json
import ssl
from contextlib import contextmanager
from uuid import uuid4

import httpx
from httpx_sse import connect_sse

WAIT = 60
# Every peer speaks plain HTTP, and loading the default certificates takes 17 ms for each client.
NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def submission(**context):
    return {"action": {"kind": "event", "name": "urn:a2ui:submit", "context": context}}


def error_of(message):
    """The code in a failed call's tool message."""
    assert message["error"]
    return json.loads(message["content"])["error"]["code"]


class Caller:
    """One person's view of the API. Each request asserts its status, by default a success."""

    def __init__(self, http, token):
        self.http = http
        self.url = str(http.base_url).rstrip("/")
        self.token = token
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    def send(self, method, path, body=None, headers=None, **params):
        content = None if body is None else json.dumps(body)
        headers = self.headers | (headers or {})
        return self.http.request(method, path, content=content, headers=headers, params=params)

    def request(self, method, path, body=None, *, expect=None, **options):
        response = self.send(method, path, body, **options)
        assert response.status_code == expect if expect else response.is_success, response.text
        return response.json() if response.content else None

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.request("POST", path, body, **options)

    def patch(self, path, body, **options):
        return self.request("PATCH", path, body, **options)

    def delete(self, path, **options):
        return self.request("DELETE", path, **options)

    def items(self, path, **params):
        page = self.get(path, **params)
        if page["nextCursor"]:
            return page["items"] + self.items(path, **params | {"cursor": page["nextCursor"]})
        return page["items"]

    def user(self, id, *roles, groups=()):
        body = {"id": id, "roles": list(roles or ["user"]), "groups": list(groups)}
        return Caller(self.http, self.post("/api/users", body)["token"])

    def tenant(self):
        return Caller(self.http, self.post("/api/tenants", {"id": uuid4().hex})["token"])

    def tool(self, name, server="tools", **fields):
        body = {"name": name, "mcpEndpoint": f"mcp://{server}/{name}", **fields}
        return self.post("/api/tools", body)

    def grant(self, tool, agent="agent", permissions=("read", "execute", "write"), **conditions):
        body = {"agentId": agent, "permissions": list(permissions), "conditions": conditions}
        return self.post(f"/api/tools/{tool}/grants", body)

    def policy(self, cedar, name="rule", **fields):
        return self.post("/api/policies", {"name": name, "cedar": cedar, **fields})

    def run(self, input="Go", agent="agent", *, wait=WAIT, expect=None, headers=None, **fields):
        """Returns once the run has ended or needs a person."""
        body = {"agentId": agent, "input": input, **fields}
        return self.post("/api/runs", body, wait=wait, expect=expect, headers=headers)

    def wait(self, run):
        return self.get(f"/api/runs/{run['id']}", wait=WAIT)

    def ended(self, run):
        """Returns once the run has ended, through any pauses."""
        self.events(run)
        return self.get(f"/api/runs/{run['id']}")

    def pending(self, run):
        return self.items("/api/surfaces", status="pending", runId=run["id"])

    def answer(self, surface, *, expect=None, **context):
        path = f"/api/surfaces/{surface['id']}/resolve"
        return self.post(path, submission(**context), expect=expect)

    def approve(self, surface, **options):
        return self.answer(surface, confirmed=True, **options)

    def messages(self, run, role=None):
        messages = self.items(f"/api/sessions/{run['sessionId']}/messages")
        return [message for message in messages if role in (None, message["role"])]

    def audit(self, run=None, **filters):
        return self.items("/api/audit", **filters, **({"runId": run["id"]} if run else {}))

    @contextmanager
    def follow(self, run, after=None):
        """The run's events as they come, each with its SSE id under `#`."""
        headers = self.headers | ({"Last-Event-ID": str(after)} if after else {})
        path = f"/api/runs/{run['id']}/events"
        with connect_sse(self.http, "GET", path, headers=headers) as source:
            yield (frame.json() | {"#": int(frame.id)} for frame in source.iter_sse() if frame.data)

    def events(self, run, after=None):
        with self.follow(run, after) as events:
            return list(events)

    def events_until(self, run, type, after=None, **fields):
        seen = []
        with self.follow(run, after) as events:
            for event in events:
                seen.append(event)
                if event["type"] == type and fields.items() <= event.items():
                    return seen
        raise AssertionError(f"No {type} came: {seen}")


@contextmanager
def connected(url, token):
    with httpx.Client(base_url=url, timeout=WAIT + 30, verify=NO_TLS) as http:
        yield Caller(http, token)
