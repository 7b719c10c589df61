"""Files and data over A2A: from callers, from the agents that we call, and in a task."""

import base64
import json
from datetime import datetime, timedelta
from types import SimpleNamespace

import httpx
import pytest

from orchestrator.api.a2a.input_files import start_with_files
from orchestrator.domain.clock import now
from orchestrator.engine.artifacts.service import Artifacts
from orchestrator.engine.artifacts.writing import MIB, ArtifactLimits
from orchestrator.engine.commands.start import RunRequest
from orchestrator.identity import tokens
from orchestrator.infra.db.database import Database
from orchestrator.infra.keyring import Keyring
from orchestrator_cli.embedded import Postgres
from tests.api import test_a2a_entrance as entrance
from tests.api.test_a2a_entrance import message, request_of, rpc, send
from tests.engine.turns.drivers.a2a import conftest as remotes
from tests.support.a2a_agents import artifact, ask, done
from tests.support.agents import say
from tests.support.stack import WAIT

anyio_backend, connect = entrance.anyio_backend, entrance.connect
add_remote, remote_leaf, dialect = remotes.add_remote, remotes.remote_leaf, remotes.dialect
PICTURE = bytes(range(256)) * 400
ADDRESS = "ana@example.com"


def file(data, name="chart.png", type="image/png"):
    return {"raw": base64.b64encode(data).decode(), "filename": name, "mediaType": type}


def download(url):
    return httpx.get(url, trust_env=False, timeout=WAIT).raise_for_status().content


def task_of(user, *parts):
    return rpc(user, "SendMessage", message=message(*parts))["result"]["task"]


def guard(admin, stage, action, **fields):
    rule = {"name": "mail", "detector": "personal-data", **fields}
    admin.post("/api/guardrails", rule | {"stages": [stage], "action": action})


async def test_a_callers_file_is_stored_once_and_reaches_the_agent(connect, add_agent, admin, user):
    agent = add_agent(say("Seen"))
    client, said = await connect(), message("Look", file(PICTURE))

    task = await send(client, said)

    assert (await send(client, said)).id == task.id
    assert [each.artifact_id for each in task.artifacts] == ["reply"]
    changed = rpc(user, "SendMessage", message=said | {"parts": [{"text": "Look"}, file(b"x")]})
    assert "another message" in changed["error"]["message"]
    (stored,) = user.items("/api/artifacts")
    assert (stored["runId"], stored["purpose"]) == (task.id, "input")
    assert stored["expiresAt"] is None
    assert (stored["filename"], stored["sizeBytes"]) == ("chart.png", len(PICTURE))
    assert len(json.dumps(user.messages(user.wait({"id": task.id})))) < 2000
    (request,) = agent.requests
    assert base64.b64decode(request["messages"][0]["content"][1]["source"]["value"]) == PICTURE
    admin.delete("/api/users/requester/content")
    assert user.items("/api/artifacts") == []


async def test_a_callers_file_expires_if_its_task_never_begins(serve, admin, user, add_agent):
    add_agent(say("Seen"))
    database = Database(Postgres(serve.data_dir).url_while_another_runs_it())
    store = Artifacts(database, Keyring("unused"), serve.url, ArtifactLimits(MIB, MIB))
    services = SimpleNamespace(database=database, artifacts=store)
    source = {"type": "data", "value": "AAAA", "mimeType": "image/png"}
    request = RunRequest(agent_id="agent", input=[{"type": "image", "source": source}])

    async def crash(request):
        raise ConnectionResetError

    try:
        async with database.reading() as tx:
            actor = await tokens.authenticate(tx, user.token)
        with pytest.raises(ConnectionResetError):
            await start_with_files(services, actor, request, crash)
    finally:
        await database.close()

    (left,) = user.items("/api/artifacts")
    assert now() < datetime.fromisoformat(left["expiresAt"]) < now() + timedelta(minutes=10)


def test_an_agents_files_are_stored_once_each_whatever_their_chunks_and_pauses(
    user, add_remote, dialect
):
    chunks = [artifact(file(PICTURE[:1000])), artifact(file(PICTURE[1000:]), append=True)]
    last = done("Drawn", file(b"Hi", "../notes.txt", "text/plain"))
    add_remote([*chunks, ask("More?")], last, **dialect)

    paused = task_of(user, "Draw")
    task = rpc(user, "SendMessage", message=message("Yes", task=paused["id"]))["result"]["task"]

    reply, *files = task["artifacts"]
    assert reply["parts"] == [{"text": "Drawn"}]
    assert [each["artifactId"] for each in paused["artifacts"]] == [files[0]["artifactId"]]
    parts = [part for each in files for part in each["parts"]]
    assert [(part["filename"], part["mediaType"], download(part["url"])) for part in parts] == [
        ("chart.png", "image/png", PICTURE),
        ("notes.txt", "text/plain", b"Hi"),
    ]
    assert len(json.dumps(user.messages(user.wait(task)))) < 4000


async def test_a_stream_brings_a_sub_agents_file_which_its_callers_can_name(connect, remote_leaf):
    remote_leaf([artifact(file(PICTURE)), done()])
    client = await connect(streaming=True)

    *events, last = [each async for each in client.send_message(request_of(message("Draw")))]

    made = events[-1].artifact_update.artifact
    assert download(made.parts[0].url) == PICTURE
    assert entrance.assembled(events[:-1]) == f"[chart.png: artifact:{made.artifact_id}]"
    assert entrance.state(last.status_update) == "COMPLETED"


@pytest.mark.parametrize(("action", "kept"), [("redact", 1), ("block", 0)])
def test_an_agents_text_file_passes_the_guardrails_before_it_is_stored(
    admin, user, add_remote, action, kept
):
    add_remote(done(file(f"Write to {ADDRESS}".encode(), "to.txt", "text/plain")))
    guard(admin, "output", action)

    files = [download(a["parts"][0]["url"]) for a in task_of(user, "Go").get("artifacts", [])]

    assert len(files) == len(user.items("/api/artifacts")) == kept
    assert all(text.startswith(b"Write to") and ADDRESS.encode() not in text for text in files)


def test_a_file_under_review_is_stored_once_it_is_approved(admin, user, add_remote):
    add_remote(done(file(ADDRESS.encode(), "to.txt", "text/plain")))
    admin.post("/api/approval-policies", {"name": "review", "approvers": {"users": ["admin"]}})
    guard(admin, "output", "ask", approvalPolicy="review")
    task = task_of(user, "Go")
    assert "artifacts" not in task

    admin.approve(*admin.pending(task))

    user.ended(task)
    (made,) = rpc(user, "GetTask", id=task["id"])["result"]["artifacts"]
    assert download(made["parts"][0]["url"]) == ADDRESS.encode()


def test_no_artifact_keeps_what_a_guardrail_redacts_from_a_callers_file(admin, user, add_agent):
    add_agent(say("Read"))
    guard(admin, "input", "redact")

    task_of(user, file(ADDRESS.encode(), "to.txt", "text/plain"), file(PICTURE))

    assert [each["filename"] for each in user.items("/api/artifacts")] == ["chart.png"]


def test_an_agent_with_too_many_files_fails_and_nothing_is_stored(user, add_remote):
    add_remote(done(*(file(b"x", f"{n}.png") for n in range(101))))

    assert "limit of 100 files" in user.run()["error"]["message"]
    assert user.items("/api/artifacts") == []


def test_a_json_object_is_data_too_unless_that_would_change_it(admin, user, add_agent):
    exact = '{"total": 42, "items": [null, 0.5]}'
    others = ['{"id": 9007199254740993}', '{"a":' * 40 + "1" + "}" * 40, "{no", "7"]
    add_agent(*map(say, [exact, *others, exact]))

    data, reply = task_of(user, "Go")["artifacts"]

    assert data["parts"] == [{"data": json.loads(exact), "mediaType": "application/json"}]
    assert (reply["artifactId"], reply["parts"]) == ("reply", [{"text": exact}])
    for text in others:
        assert [each["parts"] for each in task_of(user, "Go")["artifacts"]] == [[{"text": text}]]
    outer = {"name": "outer", "a2aUrl": f"{user.url}/a2a/agent", "headers": user.headers}
    admin.post("/api/agents", outer)
    assert user.run(agent="outer")["output"] == exact
