"""Traces, metrics and logs, from a server that is set up to give all three."""

import json
import re
from datetime import datetime
from uuid import uuid4

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.cli.shell import Shell
from tests.operations.telemetry.collector import attributes
from tests.support.agents import Gate, call, calls, echo_results, finish, say, status
from tests.support.mcp_callers import GENERATIONS, bearer, mcp_client, run_of
from tests.support.processes import Program
from tests.support.stack import WAIT, Caller
from tests.test_docs import ROOT, examples

SCRAPER = "a-token-for-scraping"
USAGE = [{"inputTokens": 7, "outputTokens": 2, "totalTokens": 9, "provider": "p", "model": "m"}]


@pytest.fixture(scope="module")
def serve(tmp_path_factory, collector):
    settings = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
        "OTEL_BSP_SCHEDULE_DELAY": 50,
        "ORCHESTRATOR_METRICS_TOKEN": SCRAPER,
        "ORCHESTRATOR_LOG_LEVEL": "DEBUG",
    }
    with Program("serve", "--data-dir", tmp_path_factory.mktemp("data"), **settings) as program:
        yield program


@pytest.fixture
def payer(admin, add_agent, mark):
    """`agent` invokes `payer`, which pays with an approval and invents a tool."""
    add_agent(call("invoke_agent", {"agentId": "payer", "message": mark}), echo_results)
    declared = calls(("pay", {"amount": 3, "to": mark}), ("invented", {}))
    payer = add_agent(declared, [say(mark), finish(usage=USAGE)], name="payer")
    admin.post("/api/agents/agent/delegates", {"agentId": "payer"})
    admin.tool("pay")
    admin.grant("pay")
    admin.grant("pay", "payer", requireApproval=True)
    return payer


def spans_of(user, run):
    return user.get(f"/api/runs/{run['id']}/trace")["spans"]


def outline(spans):
    depths = {}
    for span in spans:
        depths[span["spanId"]] = depths.get(span["parentSpanId"], -1) + 1
    return [(depths[s["spanId"]], s["name"], s["status"], s["decision"]) for s in spans]


def approved(user, run):
    user.approve(*user.pending(run))
    return user.ended(run)


def scrape(caller):
    response = Caller(caller.http, SCRAPER).send("GET", "/metrics")
    return {
        (sample.name.removeprefix("orchestrator_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(response.text)
        for sample in family.samples
    }


def test_the_tree_is_read_while_it_waits_and_once_it_has_ended(user, payer):
    run = user.run()

    (wait,) = [span for span in spans_of(user, run) if span["kind"] == "wait"]
    assert (wait["status"], wait["endedAt"]) == ("pending", None)
    approved(user, run)
    spans = spans_of(user, run)
    assert outline(spans) == [
        (0, "invoke_agent agent", "completed", None),
        (1, "segment agent", "succeeded", None),
        (1, "execute_tool invoke_agent", "succeeded", "allow"),
        (2, "invoke_agent payer", "completed", None),
        (3, "segment payer", "succeeded", None),
        (3, "execute_tool pay", "succeeded", "ask"),
        (4, "wait tool_approval", "resolved", "approved"),
        (3, "execute_tool invented", "failed", "deny"),
        (3, "segment payer", "succeeded", None),
        (1, "segment agent", "succeeded", None),
    ]
    assert [i for i, s in enumerate(spans) if s["usage"] and s["usage"]["totalTokens"] == 9] == [
        0,
        3,
        8,
    ]
    assert spans_of(user, {"id": spans[3]["runId"]}) == spans[3:9]
    shown = Shell.of(user)("runs", "trace", run["id"])
    assert re.search(r"\n {8}wait tool_approval .* resolved +approved", shown), shown
    printed = examples("docs/how-to/observability.md", "console")[0].partition("\n")[2]
    varying = r"[0-9a-f]{32}|\d+\.\d+s"
    assert re.sub(varying, "", shown).split() == re.sub(varying, "", printed).split()


def test_a_segment_shows_while_it_runs_and_a_failed_attempt_stays(user, add_agent):
    gate = Gate()
    add_agent([gate, say("Done")])
    add_agent(status(503), name="away")
    run, failing = user.run(wait=0), user.run(agent="away", wait=0)
    gate.wait_reached()

    assert outline(spans_of(user, run))[1:] == [(1, "segment agent", "running", None)]
    user.post(f"/api/runs/{run['id']}/cancel", wait=WAIT)
    assert [span["error"] for span in spans_of(user, run)] == [None, "cancelled"]
    while len(spans := spans_of(user, failing)) < 3:
        user.get(f"/api/runs/{failing['id']}", wait=0.2)
    assert spans[1]["error"] == "agent_unreachable"
    user.post(f"/api/runs/{failing['id']}/cancel", wait=WAIT)
    gate.open()


def test_the_collector_gets_the_same_spans_beneath_the_callers(user, payer, collector, tools, mark):
    trace_id, caller = uuid4().hex, "b7ad6b7169203331"
    context = {"traceparent": f"00-{trace_id}-{caller}-01", "tracestate": "shop=a;1,other=2"}
    run = approved(user, user.run(mark, headers=context))

    spans = spans_of(user, run)
    exported = collector.spans(trace_id, len(spans))
    assert sorted((s.span_id.hex(), s.parent_span_id.hex(), s.name) for s in exported) == sorted(
        (s["spanId"], s["parentSpanId"], s["name"]) for s in spans
    )
    by_id = {span.span_id.hex(): span for span in exported}
    root, pay, invented, reply = (by_id[spans[i]["spanId"]] for i in (0, 5, 7, 8))
    assert root.parent_span_id.hex() == caller
    began = datetime.fromisoformat(run["createdAt"]).timestamp()
    assert root.start_time_unix_nano / 1e9 == pytest.approx(began, abs=1e-5)
    assert attributes(root)["gen_ai.operation.name"] == "invoke_agent"
    assert attributes(pay)["orchestrator.decision"] == "ask"
    assert (attributes(invented)["error.type"], invented.status.code) == ("unknown_tool", 2)
    assert attributes(reply)["gen_ai.usage.input_tokens"] == 7
    (sent,) = tools.calls(to=mark)
    for carrier, span in ((sent["meta"], pay), (payer.headers[1], reply)):
        assert carrier["traceparent"] == f"00-{trace_id}-{span.span_id.hex()}-01"
        assert carrier["tracestate"] == context["tracestate"]
    assert mark.encode() not in collector.received


async def test_a_call_through_mcp_continues_the_callers_trace(admin, user, tools, mark):
    admin.post("/api/agents", {"name": "agent"})
    key = admin.post("/api/agents/agent/keys", {"userId": "requester"})
    admin.tool("lookup")
    admin.grant("lookup")
    context = {"traceparent": f"00-{mark}-{'a' * 16}-01", "tracestate": "a=1"}

    async with mcp_client(admin.url, bearer(key), GENERATIONS[1]) as client:
        result = await client.call_tool("lookup", {"id": mark}, meta=context)

    run, sent = spans_of(user, user.wait(run_of(result)))
    assert (run["name"], run["parentSpanId"]) == ("call_as agent", "a" * 16)
    meta = tools.calls(id=mark)[0]["meta"]
    assert (meta["traceparent"], meta["tracestate"]) == (f"00-{mark}-{sent['spanId']}-01", "a=1")
    assert ("http_request_duration_seconds_count", "POST", "/mcp", "200") in scrape(user)


@pytest.mark.parametrize("entrance", ["/a2a/agent", "/api/agents/agent/ag-ui"])
def test_the_other_entrances_continue_the_callers_trace(user, add_agent, mark, entrance):
    agent = add_agent(say("Hello"))
    context = {"traceparent": f"00-{mark}-{'a' * 16}-01", "tracestate": "a=1"}
    said = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "Hi"}]}
    a2a = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": said}}
    ag_ui = {
        "threadId": "t",
        "runId": "r",
        "messages": [{"id": "m", "role": "user", "content": "Hi"}],
    }

    user.send(
        "POST",
        entrance,
        a2a if "a2a" in entrance else ag_ui,
        context | {"A2A-Version": "1.0", "Content-Type": "application/json"},
    )

    (run,) = user.items("/api/runs")
    root, segment = spans_of(user, run)
    assert root["parentSpanId"] == "a" * 16
    assert agent.headers[0]["traceparent"] == f"00-{mark}-{segment['spanId']}-01"
    assert agent.headers[0]["tracestate"] == "a=1"


@pytest.mark.parametrize("header", ["nonsense", f"00-{'0' * 32}-{'1' * 16}-01"])
def test_a_malformed_traceparent_begins_a_new_trace(user, add_agent, header):
    agent = add_agent(say("Hello"))

    run = user.run(headers={"traceparent": header, "tracestate": "a=1"})

    assert int(run["traceId"], 16)
    assert spans_of(user, run)[0]["parentSpanId"] is None
    assert "tracestate" not in agent.headers[0]


def test_metrics_count_what_happened_and_name_nobody(user, payer):
    before = scrape(user)
    run = user.run()
    waiting = scrape(user)
    approved(user, run)
    user.send("GET", "/invented")
    after = scrape(user)

    assert [m["surfaces_pending", "tool_approval"] for m in (before, waiting, after)] == [0, 1, 0]
    assert 0 < waiting["surfaces_oldest_age_seconds", "tool_approval"] < 60
    expected = {
        ("decisions_total", "allow"): 2,
        ("decisions_total", "ask"): 1,
        ("decisions_total", "deny"): 1,
        ("tool_errors_total", "unknown_tool"): 1,
        ("tokens_total", "input"): 7,
        ("tokens_total", "output"): 2,
        ("segment_duration_seconds_count", "succeeded"): 4,
        ("tool_duration_seconds_count", "succeeded"): 1,
        ("http_request_duration_seconds_count", "GET", "/api/runs/{id}", "200"): 1,
    }
    assert {key: after[key] - before.get(key, 0) for key in expected} == expected
    assert not re.search(f"invented|payer|{run['id']}", str(after))
    pages = ("docs/how-to/observability.md", "docs/reference/telemetry.md")
    documented = re.findall(r"orchestrator_(\w+)", "".join((ROOT / p).read_text() for p in pages))
    assert all(any(name.startswith(each) for name, *_ in after) for each in documented)


def test_only_the_metrics_token_reads_metrics(operator, admin):
    for caller in (operator, admin, Caller(admin.http, None), Caller(admin.http, SCRAPER[:-1])):
        caller.get("/metrics", expect=401)
    Caller(admin.http, SCRAPER).get("/api/runs", expect=401)


def test_logs_are_json_with_ids_and_hold_no_content_or_address(serve, user, payer, mark):
    run = approved(user, user.run(mark))

    log = serve.log()
    lines = [json.loads(line) for line in log.splitlines()]
    ours = [line for line in lines if line.get("traceId") == run["traceId"]]
    notable = {(line["event"], line["status"]) for line in ours if line["level"] == "INFO"}
    assert notable == {
        ("wait.began", "pending"),
        ("call.ended", "failed"),
        ("wait.ended", "resolved"),
        ("run.ended", "completed"),
    }
    assert ours[0]["runId"] == run["id"]
    assert mark not in log
    assert payer.url not in log
