"""Audit streams, as a SIEM sees them."""

import json
import re
from datetime import UTC, datetime

import asyncpg
import pytest
from ruamel.yaml import YAML
from starlette.responses import HTMLResponse, RedirectResponse, Response

from orchestrator_cli.embedded import Postgres
from tests.operations.retention.conftest import Tables, until
from tests.support.agents import call, echo_results
from tests.support.deployment import Deployment
from tests.support.siem import TOKEN, partial_success, siem_server
from tests.test_docs import examples

PATH = "/api/audit-streams/siem"
EVENTS = """insert into audit_events (id, tenant_id, type, actor, at, data)
    select gen_random_uuid()::text, $1, 'run:control', 'admin', now(), '{"action": "pause"}'
    from generate_series(1, $2::int)"""


@pytest.fixture
def siem():
    with siem_server() as siem:
        yield siem


def body_for(siem, **fields):
    headers = {"Authorization": TOKEN}
    return {"name": "siem", "url": siem.url, "format": "otlp", "headers": headers} | fields


@pytest.fixture
def stream(admin, siem):
    yield lambda **fields: admin.post("/api/audit-streams", body_for(siem, **fields))
    for each in admin.items("/api/audit-streams"):
        admin.delete(f"/api/audit-streams/{each['id']}")


def progress_when(admin, condition):
    return until(lambda: condition(found := admin.get(f"{PATH}/progress")) and found)


def caught_up(admin):
    return progress_when(admin, lambda it: it["lagEvents"] == 0)


def exported(admin):
    *lines, _ = map(json.loads, admin.send("GET", "/api/audit/export").text.splitlines())
    return [(line["position"], line["id"], line["hash"]) for line in lines]


def received(siem):
    return [
        (event["metadata"]["sequence"], event["metadata"]["uid"], event["unmapped"]["hash"])
        for event in siem.events
    ]


@pytest.mark.parametrize("format", ["otlp", "splunk", "jsonl"])
def test_the_whole_trail_arrives_in_order_and_without_content(
    admin, siem, stream, add_agent, mark, format
):
    pay = call("pay", {"amount": 1, "to": mark}) + call("pay", {"amount": mark}, id="other")
    add_agent(lambda body: pay if len(body["messages"]) == 1 else echo_results, description=mark)
    admin.tool("pay")
    admin.grant("pay")
    made = stream(format=format)
    run = admin.run(mark)

    progress = caught_up(admin)

    assert received(siem) == exported(admin)
    assert (progress["position"], progress["lagSeconds"]) == (len(siem.events), 0)
    of_run = [it for it in siem.events if it["metadata"].get("correlation_uid") == run["id"]]
    assert {it["disposition"] for it in of_run if "disposition" in it} == {"Allowed", "Blocked"}
    assert mark not in json.dumps(siem.events)
    assert TOKEN not in json.dumps([siem.events, made, admin.get(PATH), admin.audit()])


def test_the_manuals_file_applies_and_its_event_is_what_arrives(admin, siem, stream, add_agent):
    text = re.sub(r"https://\S+", siem.url, examples("docs/how-to/siem.md", "yaml")[0])
    file = YAML().load(text.replace("Splunk ${SPLUNK_HEC_TOKEN}", TOKEN))
    stream(**file["auditStreams"][0])
    pay = call("pay", {"amount": 500, "to": "acme"})
    add_agent(lambda body: pay if len(body["messages"]) == 1 else echo_results, name="billing")
    admin.tool("pay")
    admin.grant("pay", agent="billing")
    admin.policy("forbid (principal, action, resource);", name="no-payments")
    admin.user("alice").run(agent="billing")
    progress = caught_up(admin)

    (event,) = (it for it in siem.events if it["metadata"]["event_code"] == "tool:decision")
    shown_progress, shown = map(json.loads, examples("docs/how-to/siem.md", "json"))

    assert progress.keys() == shown_progress.keys()
    assert_like(event, shown)


def assert_like(value, shown):
    """Times, positions and what the manual cuts short with … need only have the same type."""
    if isinstance(shown, dict):
        assert value.keys() == shown.keys()
        for name in shown.keys() - {"time", "logged_time", "sequence", "tenant_uid"}:
            assert_like(value[name], shown[name])
    elif isinstance(shown, list):
        for pair in zip(value, shown, strict=True):
            assert_like(*pair)
    else:
        assert isinstance(value, str) if "…" in str(shown) else value == shown


async def test_an_event_that_commits_after_later_ones_is_not_skipped(serve, admin, siem, stream):
    stream()
    tenant = admin.get("/api/me")["tenantId"]
    slow = await asyncpg.connect(Postgres(serve.data_dir).url_while_another_runs_it())
    try:
        async with slow.transaction():
            await slow.execute(EVENTS, tenant, 1)
            admin.user("later")
            caught_up(admin)
    finally:
        await slow.close()

    caught_up(admin)

    assert siem.events[-1]["metadata"]["event_code"] == "run:control"
    assert received(siem) == exported(admin)


def test_it_waits_as_long_as_asked_and_shows_its_lag(admin, siem, stream):
    siem.answer = Response(status_code=429, headers={"Retry-After": "600"})
    stream()

    failing = progress_when(admin, lambda it: it["failures"])

    assert (failing["position"], failing["lastError"]) == (0, "The receiver answered 429.")
    assert failing["lagEvents"] == len(admin.audit())
    assert failing["lagSeconds"] > 0
    wait = datetime.fromisoformat(failing["nextAttemptAt"]) - datetime.now(UTC)
    assert 500 < wait.total_seconds() <= 600
    siem.answer = None
    admin.post(f"{PATH}/resend", {"fromPosition": 1})
    assert caught_up(admin)["failures"] == 0
    assert received(siem) == exported(admin)


@pytest.mark.parametrize(
    ("format", "answer", "error"),
    [
        ("otlp", Response(status_code=503), "answered 503"),
        ("otlp", Response(TOKEN, status_code=400), "answered 400. Check `format`"),
        ("otlp", HTMLResponse("<html>Sign in</html>"), "not as an OTLP receiver would"),
        ("splunk", Response("OK"), "not as Splunk's"),
        ("jsonl", HTMLResponse("<!DOCTYPE html>"), "not as a collector would"),
        ("jsonl", RedirectResponse("/"), "Give the final address"),
        ("jsonl", Response(status_code=413), "A single event is too large"),
    ],
)
def test_what_is_not_confirmed_is_kept(admin, siem, stream, format, answer, error):
    siem.answer = answer
    stream(format=format)

    failing = progress_when(admin, lambda it: it["failures"])

    assert error in failing["lastError"]
    assert TOKEN not in failing["lastError"]
    assert failing["position"] == 0


@pytest.mark.parametrize(
    "change", [None, {"url": "/elsewhere"}, {"headers": {"Authorization": "Splunk wrong"}}]
)
def test_a_receiver_hears_who_switched_its_stream_off(serve, admin, siem, stream, change):
    stream()
    caught_up(admin)
    before = len(siem.events)

    if change is None:
        admin.delete(PATH)
    else:
        admin.patch(PATH, {"url": siem.url + change["url"]} if "url" in change else change)

    siem.until(lambda: len(siem.events) > before)
    tables = Tables(Postgres(serve.data_dir).url_while_another_runs_it())
    owed = "select 1 from audit_stream_notices where tenant_id = $1"
    until(lambda: not tables.rows(owed, admin.get("/api/me")["tenantId"]))
    assert received(siem) == exported(admin)
    action = "updated" if change else "deleted"
    assert siem.events[-1]["message"] == f"config:change auditStreams siem {action}"


def test_a_last_event_outlasts_an_outage(serve, admin, siem, stream):
    stream()
    caught_up(admin)
    siem.answer, requests = Response(status_code=503), siem.requests
    admin.delete(PATH)
    siem.until(lambda: siem.requests > requests)

    siem.answer = None
    Tables(Postgres(serve.data_dir).url_while_another_runs_it()).rows(
        "update audit_stream_notices set next_attempt_at = now() where tenant_id = $1",
        admin.get("/api/me")["tenantId"],
    )

    siem.until(lambda: siem.events[-1]["message"].endswith("siem deleted"))


def test_a_corrected_token_is_tried_at_once(admin, siem, stream):
    stream(format="splunk", headers={"Authorization": "Splunk wrong"})
    failing = progress_when(admin, lambda it: it["failures"])

    admin.patch(PATH, {"headers": {"Authorization": TOKEN}})

    assert "403, with the code 4. Check the token" in failing["lastError"]
    caught_up(admin)
    assert received(siem) == exported(admin)


@pytest.mark.parametrize("given", [{}, {"content-type": "application/json"}])
def test_the_media_type_of_json_lines_can_be_chosen(siem, stream, given):
    stream(format="jsonl", headers={"Authorization": TOKEN} | given)

    siem.until(lambda: siem.events)

    assert siem.content_type == given.get("content-type", "application/x-ndjson")


def test_batches_shrink_to_what_the_receiver_takes(admin, siem, stream):
    for n in range(4):
        admin.user(f"user-{n}")
    siem.max_bytes = 2500
    stream()

    assert caught_up(admin)["lastError"] is None
    assert received(siem) == exported(admin)


def test_events_that_a_receiver_drops_are_counted_until_they_are_resent(admin, siem, stream):
    siem.answer = partial_success(rejected=1)
    stream()
    dropped = caught_up(admin)
    assert (dropped["rejected"], dropped["rejectedFrom"]) == (siem.requests, 1)
    assert "dropped 1 of the events from" in dropped["lastError"]

    siem.answer = partial_success(rejected=0)
    admin.post(f"{PATH}/resend", {"fromPosition": 1})

    assert (caught_up(admin)["rejected"], caught_up(admin)["rejectedFrom"]) == (0, None)


def test_a_stream_from_now_can_go_back_but_never_forward(admin, siem, stream):
    earlier = exported(admin)
    stream(startAt="now")
    position = caught_up(admin)["position"]
    assert received(siem) == exported(admin)[len(earlier) :]

    refused = admin.post(f"{PATH}/resend", {"fromPosition": position + 2}, expect=422)
    admin.user("auditor", "auditor").post(f"{PATH}/resend", {"fromPosition": 1}, expect=403)
    caught_up(admin)
    first_time, siem.events = siem.events, []
    admin.post(f"{PATH}/resend", {"fromPosition": 1})
    caught_up(admin)

    assert "would be skipped" in refused["detail"]
    assert received(siem) == exported(admin)
    assert siem.events[len(earlier) : -1] == first_time
    assert siem.events[-1]["message"] == "config:change auditStreams siem resent"


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"url": None}, "url"),
        ({"format": "cef"}, "format"),
        ({"headers": {"content-TYPE": "a"}}, "content-TYPE"),
    ],
)
def test_a_mistake_is_refused_by_name(admin, siem, fields, named):
    assert named in admin.post("/api/audit-streams", body_for(siem, **fields), expect=422)["detail"]


def test_workers_take_turns_and_a_killed_one_repeats_only_its_batch(tmp_path, siem):
    with Deployment(tmp_path) as deployment:
        admin = deployment.operator(deployment.start("api"))
        tables = Tables(deployment.servers.database_url)
        tables.rows(EVENTS, admin.get("/api/me")["tenantId"], 2200)
        siem.answering.clear()
        admin.post("/api/audit-streams", body_for(siem))
        whole = exported(admin)
        killed = deployment.start("worker")
        siem.until(lambda: siem.events)
        killed.kill()
        # The lease ends when this test says so, however long the workers take to start.
        tables.rows("update audit_streams set leased_until = leased_until + interval '1 hour'")
        deployment.start("worker")
        deployment.start("worker")
        assert siem.requests == 1
        siem.answering.set()
        tables.rows("update audit_streams set leased_until = now()")

        caught_up(admin)

        assert received(siem) == whole[:500] + whole
        assert siem.events[:500] == siem.events[500:1000]
