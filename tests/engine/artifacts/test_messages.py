"""Naming a file in a message, on each entrance and to each kind of agent."""

from base64 import b64decode, b64encode

import pytest

from orchestrator.engine.turns.artifact_guardrails import MAX_SCREENED_BYTES
from orchestrator.engine.turns.attachments import MAX_INLINE_BYTES
from tests.engine.turns.drivers.a2a.conftest import add_remote as add_remote
from tests.support.a2a_agents import done
from tests.support.agents import call, result, say
from tests.support.agui_client import by_hand, official_client
from tests.support.artifacts import download, naming, upload
from tests.support.manifests import flow, llm, load

PNG = b"\x89PNG\r\n\x1a\n and so on"
CARD = "4111 1111 1111 1111"


def file_sent(agent, request=-1, message=0):
    return agent.requests[request]["messages"][message]["content"][-1]


def guard(admin, action, **fields):
    body = {"name": "guard", "detector": "personal-data", "action": action, "stages": ["input"]}
    admin.post("/api/guardrails", body | fields)


def test_the_agent_gets_the_bytes_and_the_transcript_only_the_name(user, add_agent):
    agent = add_agent(say("A cat"))
    file = upload(user, PNG, "image/png", filename="cat.png")

    run = user.run(naming(file))

    part = {"type": "image", "metadata": {"filename": "cat.png", "sizeBytes": len(PNG)}}
    inline = {"type": "data", "value": b64encode(PNG).decode(), "mimeType": "image/png"}
    named = {"type": "url", "value": f"artifact:{file['id']}", "mimeType": "image/png"}
    assert file_sent(agent) == part | {"source": inline}
    assert user.messages(run, "user")[0]["content"][1] == part | {"source": named}


def test_an_ag_ui_client_names_a_file_and_may_repeat_its_request(user, add_agent):
    agent = add_agent(say("A cat"))
    source = {"type": "url", "value": f"artifact:{upload(user, PNG, 'image/png')['id']}"}
    message = {"id": "m", "role": "user", "content": [{"type": "image", "source": source}]}

    with official_client(user) as turn:
        assert turn(message).text == "A cat"
    assert by_hand(user, message).last["type"] == "RUN_FINISHED"

    assert len(agent.requests) == 1
    assert b64decode(file_sent(agent)["source"]["value"]) == PNG


def test_an_a2a_caller_names_a_file_and_an_a2a_agent_gets_it(admin, user, add_remote):
    remote = add_remote(done("A cat"))
    file = upload(user, PNG, "image/png", filename="cat.png")
    parts = [{"text": "What is it?"}, {"url": f"artifact:{file['id']}"}]
    params = {"message": {"messageId": "m", "role": "ROLE_USER", "parts": parts}}
    body = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": params}

    def send(caller):
        headers = {"A2A-Version": "1.0", "Content-Type": "application/json"}
        return caller.send("POST", "/a2a/agent", body, headers).json()

    assert "no artifact with the id" in send(admin)["error"]["message"]
    assert send(user)["result"]["task"]["status"]["state"] == "TASK_STATE_COMPLETED"

    (turn,) = remote.turns
    sent = {"raw": b64encode(PNG).decode(), "mediaType": "image/png", "filename": "cat.png"}
    assert turn.message["parts"][1] == sent


def test_a_model_in_a_flow_gets_the_file(admin, user, model):
    load(admin, flow("sequential", llm(model, "look")))

    assert user.run(naming(upload(user, PNG, "image/png")))["status"] == "completed"

    image = model.said()[-1][1][1]["image_url"]["url"]
    assert image == f"data:image/png;base64,{b64encode(PNG).decode()}"


def test_a_large_file_reaches_an_agent_as_a_link_and_is_refused_for_a_model(
    admin, user, add_agent, model
):
    agent, data = add_agent(say("Heard")), bytes(MAX_INLINE_BYTES + 1)
    load(admin, llm(model, "model"))
    file = upload(user, data, "audio/wav")

    user.run(naming(file))
    refused = user.run(naming(file), "model")

    assert user.http.get(file_sent(agent)["source"]["value"]).content == data
    assert "a model gets 20 MiB of files at most" in refused["error"]["message"]
    assert model.requests == []


def test_a_session_goes_on_after_its_file_is_deleted(user, add_agent):
    agent, file = add_agent(say("One"), say("Two")), upload(user, PNG, "image/png")
    user.run(naming(file), sessionId="s")
    user.delete(f"/api/artifacts/{file['id']}")

    assert user.run("And now?", sessionId="s")["output"] == "Two"

    assert file_sent(agent)["text"] == "[image left out: it has expired or been deleted]"
    user.run(naming(file), sessionId="s", expect=404)


def test_an_agent_cannot_get_an_upload_by_naming_it(user, add_agent):
    source = {"type": "url", "value": f"artifact:{upload(user, b'Private')['id']}"}
    agent = add_agent([call("own"), result([{"type": "document", "source": source}])], say("Hm"))
    user.run(sessionId="s")

    user.run(sessionId="s")

    assert "only a user's message can name an upload" in file_sent(agent, message=2)["text"]


@pytest.mark.parametrize(
    ("encoding", "media_type"), [("utf-8-sig", "text/csv"), ("utf-16", "application/ld+json")]
)
def test_a_guardrail_redacts_a_copy_of_a_text_file(admin, user, add_agent, encoding, media_type):
    agent, data = add_agent(say("Read")), f"Pay with {CARD}".encode(encoding)
    guard(admin, "redact")
    file = upload(user, data, media_type)

    run = user.run(naming(file))

    assert b64decode(file_sent(agent)["source"]["value"]) == b"Pay with [redacted card]"
    (copy,) = user.items("/api/artifacts", runId=run["id"])
    assert download(user, copy).content == b"Pay with [redacted card]"
    assert download(user, file).content == data


@pytest.mark.parametrize("is_inline", [False, True])
def test_a_guardrail_reads_text_of_another_type_and_leaves_binary_files_alone(
    admin, user, add_agent, is_inline
):
    agent, text, redacted = add_agent(say("Read")), f"Pay {CARD}", b"Pay [redacted card]"
    guard(admin, "redact")
    files = [
        ("application/sql", text.encode(), redacted),
        ("application/octet-stream", text.encode("utf-16"), redacted),
        ("application/zip", b"PK\0 " + text.encode(), None),
        ("application/pdf", b"%PDF " + text.encode(), None),
    ]

    def part(media_type, data):
        source = {"type": "data", "value": b64encode(data).decode(), "mimeType": media_type}
        inline = {"type": "document", "source": source}
        return inline if is_inline else naming(upload(user, data, media_type))[1]

    user.run([part(media_type, data) for media_type, data, _ in files])

    sent = [b64decode(p["source"]["value"]) for p in agent.requests[0]["messages"][0]["content"]]
    assert sent == [changed or data for _, data, changed in files]


def test_a_guardrail_blocks_a_text_file_and_one_too_large_to_check(admin, user, add_agent):
    agent = add_agent(say("Read"))
    guard(admin, "block")

    found = user.run(naming(upload(user, CARD.encode())))
    unchecked = user.run(naming(upload(user, bytes(MAX_SCREENED_BYTES + 1))))

    assert "found a card number in the input" in found["error"]["message"]
    assert "its text files have over 16 MiB" in unchecked["error"]["message"]
    assert agent.requests == []


def test_a_reviewer_sees_the_text_of_the_file(admin, user, add_agent):
    add_agent(say("Read"))
    admin.post("/api/approval-policies", {"name": "review", "approvers": {"users": ["admin"]}})
    guard(admin, "ask", approvalPolicy="review")

    run = user.run(naming(upload(user, f"Pay the florist with {CARD}".encode())))

    (review,) = admin.pending(run)
    assert "Pay the florist" in admin.get(f"/api/surfaces/{review['id']}/briefing")["held"]
