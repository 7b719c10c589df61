"""A program that asks `/api/calls` before it runs its own functions."""

from uuid import uuid4

from tests.support.stack import Caller


class Asker(Caller):
    def ask(self, tool="pay", arguments=None, *, key=None, wait=0, expect=None, **fields):
        body = {"tool": tool, "arguments": arguments or {}, **fields}
        headers = {"Idempotency-Key": key or uuid4().hex}
        return self.post("/api/calls", body, headers=headers, wait=wait, expect=expect)

    def report(self, call, *, wait=0, expect=None, **body):
        return self.post(f"/api/calls/{call['id']}/result", body, wait=wait, expect=expect)

    def resume(self, call, wait=0, expect=None):
        return self.post(f"/api/calls/{call['id']}/resume", wait=wait, expect=expect)

    def look(self, call, expect=None):
        return self.get(f"/api/calls/{call['id']}", expect=expect)

    def call(self, tool, arguments=None, result="done", **fields):
        """Makes a call that is allowed, and reports its result."""
        asked = self.ask(tool, arguments, **fields)
        assert asked["status"] == "run", asked
        return self.report(asked, result=result)


def asker(admin, agent="agent", user="requester"):
    key = admin.post(f"/api/agents/{agent}/keys", {"userId": user})
    program = Asker(admin.http, key["token"])
    program.key_id = key["id"]
    return program


def function(admin, name="pay", *, asks=False, **fields):
    """Registers a function of the caller's, and grants it."""
    spec = {"name": name, "runsIn": "caller", "inputSchema": {"type": "object"}, **fields}
    admin.post("/api/tools", spec)
    admin.grant(name, requireApproval=asks)


def surface_of(answer):
    assert (answer["status"], answer["waitingFor"]) == ("waiting", "person"), answer
    return {"id": answer["url"].rpartition("/surfaces/")[2]}


def run_of(answer):
    return {"id": answer["runId"]}


def code_of(answer):
    assert answer["status"] == "finished", answer
    return answer["error"]["code"]
