"""`make record-release` stores this version's surface, and a database with runs at every pause."""

import asyncio
import json
import tempfile
from importlib.metadata import version
from pathlib import Path

from temporalio.client import Client

from orchestrator_cli.embedded import embedded_servers
from tests.compatibility import second_tenant, stored, surface
from tests.compatibility.world import World
from tests.releases.pipeline.test_releases import asked
from tests.support.manifests import flow, load, tool
from tests.support.stack import connected

SIGNING_SECRET = "whsec_" + "c3Nz" * 11
LISTS = (
    "users agents mcp-servers tools grants delegates policies approval-policies skills "
    "skill-assignments credentials guardrails budgets prices webhooks datasets evaluations memory"
)


def configure(admin, world):
    def create(kind, name, **fields):
        admin.post(f"/api/{kind}", {"name": name, **fields})

    create("mcp-servers", "tools", url=world.tools.url)
    create("mcp-servers", "asking", url=world.asking.url)
    for name in ("agent", "helper", "released"):
        create("agents", name, agUiUrl=world.agent.url)
    create("agents", "remote", a2aUrl=world.remote.url)
    admin.post("/api/agents/agent/delegates", {"agentId": "helper"})
    approvers = {"approvers": {"groups": ["finance"]}, "quorum": 2}
    create("approval-policies", "finance", expiresInSeconds=300, **approvers)
    for name, server in (("pay", "tools"), ("die", "tools"), ("book", "asking")):
        admin.tool(name, server, category="write")
    admin.grant("pay", approvalPolicy="finance")
    admin.grant("pay", "helper")
    admin.grant("die")
    admin.grant("book")
    admin.policy('forbid (principal, action, resource) when { context.user.id == "nobody" };')
    create("approval-policies", "privacy", approvers={"users": ["first"]})
    asks = {"action": "ask", "stages": ["input"], "approvalPolicy": "privacy"}
    create("guardrails", "cards", detector="personal-data", **asks)
    create("skills", "tact", instructions="Be kind.")
    admin.post("/api/skill-assignments", {"agentId": "agent", "skillId": "tact"})
    create("datasets", "suite", cases=[{"input": "hello", "contains": "Heard"}])
    entry = {"content": "Prefers tea", "userId": "requester"}
    admin.post("/api/memory/import", {"entries": [entry]})
    admin.post("/api/credentials", {"key": "KEY", "value": "the-stored-secret"})
    load(
        admin,
        flow(
            "sequential", {"id": "gate", "kind": "approval"}, tool("echo", text="Let in"), id="flow"
        ),
    )


def leave_waiting(admin, user, first, world):
    runs = {"ended": user.run("hello", sessionId="talk")}
    runs["outcome_unknown"] = user.run("lose")
    world.tools.kill()
    world.tools.start()
    runs |= {
        "question": user.run("ask"),
        "elicitation": user.run("book"),
        "client_tool": user.run("paint", clientTools=[{"name": "paint"}]),
        "review": user.run("4111 1111 1111 1111"),
        "remote_question": user.run("Go", "remote"),
        "flow": user.run("Go", "flow"),
        "delegation": user.run("delegate"),
        "paused": user.run("pay paused"),
        "half_approved": user.run("pay half", sessionId="busy"),
        "queued": user.run("next", sessionId="busy", ifBusy="enqueue", wait=0),
    }
    user.post(f"/api/runs/{runs['paused']['id']}/pause")
    first.approve(*user.pending(runs["half_approved"]))

    body = {"agent": {"description": "New"}}
    body["pipelineConfig"] = {"evalSuiteId": "suite", "signOff": True}
    release = admin.post("/api/agents/released/releases", body)
    runs["sign_off"] = {"id": asked(admin, release, "sign_off")["runId"]}

    hook = {"name": "hook", "url": world.receiver_url, "secret": SIGNING_SECRET}
    admin.post("/api/webhooks", hook)
    runs["notified"] = user.run("pay notified")
    _, headers = world.notices.get(timeout=60)
    (task,) = (turn.task for turn in world.remote.turns)
    return {
        "runs": {name: run["id"] for name, run in runs.items()},
        "release": release["id"],
        "notice": headers["webhook-id"],
        "remoteTask": {"task_id": task.task_id, "context_id": task.context_id},
    }


def readings(admin, runs):
    paths = [f"/api/{kind}" for kind in (*LISTS.split(), "runs", "sessions/talk/messages")]
    paths += [f"/api/audit?runId={id}" for id in runs.values()]
    return {path: admin.http.get(path, headers=admin.headers).json()["items"] for path in paths}


async def histories(address):
    client = await Client.connect(address)
    found = client.list_workflows().map_histories()
    return {each.workflow_id: each.to_json_dict() async for each in found}


def record(release, scratch):
    data_dir = scratch / "data"
    with (
        World(scratch) as world,
        stored.serving(data_dir) as serve,
        connected(serve.url, stored.TOKEN) as admin,
    ):
        user = admin.user("requester")
        first, second = (admin.user(id, groups=["finance"]) for id in ("first", "second"))
        configure(admin, world)
        contents = leave_waiting(admin, user, first, world)
        contents["tokens"] = [each.token for each in (user, first, second)]
        contents["secondTenant"] = second_tenant.record(admin.tenant(), world)
        contents["readings"] = readings(admin, contents["runs"])
    release.mkdir(parents=True, exist_ok=True)
    stored.save(data_dir, release)
    stored.write(release / "contents.json.gz", json.dumps(contents))
    with embedded_servers(data_dir, postgres=False, temporal=True) as servers:
        found = asyncio.run(histories(servers.temporal_address))
    stored.write(release / "histories.json.gz", json.dumps(found))
    (release / "surface.txt").write_text("".join(f"{fact}\n" for fact in sorted(surface.today())))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        record(stored.FOLDER / version("agentic-orchestrator"), Path(folder))
