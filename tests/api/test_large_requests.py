"""No request, on any entrance, costs the server much time or memory."""

import json
import socket
import threading
from contextlib import contextmanager

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from orchestrator.api.http_protocol import MAX_HEAD_BYTES
from orchestrator.domain import input_limits
from orchestrator.domain.client_tools import ClientTools
from orchestrator.domain.errors import Invalid, TooLarge
from orchestrator.domain.json_schema import Schema
from orchestrator.domain.model import Model, parse_model
from tests.support.agents import call, echo_results, say
from tests.support.mcp_callers import bearer
from tests.support.mcp_requests import RawClient, error_in
from tests.support.paths import ROOT
from tests.support.stack import WAIT

# Several times what these take, and a fraction of what they take without limits.
MAX_CPU_SECONDS = 5
MAX_GROWTH_BYTES = 200 * 2**20

MANY = 240_000
"""Just under the limit on values."""
EMPTIES = [{}] * MANY
JSON = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


@pytest.fixture
def capped(serve):
    """Measures the server's own process, so that other load on the machine does not count."""
    server = psutil.Process(serve.process.pid)

    @contextmanager
    def cap():
        sizes, cpu, done = (
            [server.memory_info().rss],
            sum(server.cpu_times()[:2]),
            threading.Event(),
        )

        def sample():
            while not done.wait(0.005):
                sizes.append(server.memory_info().rss)

        sampler = threading.Thread(target=sample)
        sampler.start()
        try:
            yield
        finally:
            done.set()
            sampler.join()
        assert sum(server.cpu_times()[:2]) - cpu < MAX_CPU_SECONDS
        assert max(sizes) - sizes[0] < MAX_GROWTH_BYTES

    return cap


@pytest.fixture
def key(admin, add_agent):
    add_agent(say("Hello"))
    return admin.post("/api/agents/agent/keys", {})


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def a2a(method, **message):
    return rpc(method, message={"messageId": "m", "role": "user", **message})


def ag_ui(**fields):
    return {"threadId": "t", "runId": "r", **fields}


def keys(count):
    return dict.fromkeys(map(str, range(count)), 0)


def test_millions_of_values_are_refused_unread_by_every_route(admin, key, capped):
    described = json.loads((ROOT / "openapi.json").read_text())["paths"]
    routes = [
        (method, path.replace("{", "").replace("}", ""))
        for path, operations in described.items()
        for method in operations.keys() & {"post", "put", "patch"}
        # A report that is too large is not refused: it records that the function has run.
        if not (path.startswith("/api/calls") and path.endswith("/result"))
        # An upload is stored as bytes and never parsed, so only its size is limited.
        and path != "/api/artifacts"
    ]
    assert len(routes) > 40
    messages = '{"threadId":"t","runId":"r","messages":[%s{}]}'
    for method, path in routes:
        body = messages % ("{}," * input_limits.MAX_VALUES)
        headers = bearer(key) if path.startswith("/api/calls") else admin.headers
        answer = admin.http.request(method, path, content=body, headers=headers | JSON)
        assert (answer.status_code, answer.json()["code"]) == (413, "too_large"), path

    for path, headers, body in [
        ("/api/agents/agent/ag-ui", admin.headers, messages % ("{}," * 2_000_000)),
        ("/api/runs", admin.headers, '{"agentId":"agent","input":[%s{}]}' % ("{}," * 5_000_000)),
        ("/api/runs", admin.headers, ('["\u0122",%s{}]' % ("{}," * 2_000_000)).encode("utf-16")),
        ("/api/runs", admin.headers, '[%s""]' % ('"",' * 5_000_000)),
        ("/mcp", bearer(key), "[%s{}]" % ("{}," * 1_300_000)),
    ]:
        with capped():
            answer = admin.http.post(path, content=body, headers=headers | JSON)
        assert "250,000 values" in answer.json()["detail"]


COSTLY_PATTERNS = [
    {"name": f"t{n}", "inputSchema": {"allOf": [{"pattern": rf"\p{{L}}{{200}}{n}"}] * 2}}
    for n in range(100)
]
_LISTS = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}' if n else '0'] * 9)}]" for n in range(5)]
_CALL = f"{{kind: mcp, server: tools, name: echo, params: {{{', '.join(_LISTS)}}}}}"
ALIASES = [{"manifest": f"{{id: a{n}, kind: tool, tool: {_CALL}}}"} for n in range(100)]
WRONG_ITEMS = {
    "messages": ("/api/agents/agent/ag-ui", ag_ui(messages=EMPTIES), "at most 20,000 items"),
    "each message": ("/api/agents/agent/ag-ui", ag_ui(messages=[{}] * 20_000), "`messages.0.id`"),
    "tools": ("/api/agents/agent/ag-ui", ag_ui(tools=EMPTIES), "at most 128 items"),
    "input": ("/api/runs", {"agentId": "agent", "input": EMPTIES}, "at most 100 items"),
    "unknown fields": ("/api/runs", keys(MANY), "at most 1,000 fields"),
    "nested lists": (
        "/api/sessions/import",
        {"sessions": [{"messages": [{"toolCalls": [{}] * 1000}] * 10}] * 24},
        "`sessions.0.id`",
    ),
    "kinds to apply": ("/api/apply", {"resources": keys(MANY)}, "at most 10,000 items"),
    "an item to apply": ("/api/apply", {"resources": {"agents": [keys(MANY)]}}, "1,000 fields"),
    "manifests": ("/api/agents/import", {"agents": EMPTIES}, "at most 500 items"),
    "A2A 0.3": ("/a2a/agent", a2a("message/send", parts=EMPTIES), "2,000 values"),
    "A2A 1.0": ("/a2a/agent", a2a("SendMessage", parts=EMPTIES), "2,000 values"),
    "A2A envelope": ("/a2a/agent", {"jsonrpc": "2.0", "x" * 100_000: 1}, "Invalid Request"),
    "patterns": (
        "/api/runs",
        {"agentId": "agent", "input": "Go", "clientTools": COSTLY_PATTERNS},
        "patterns are too large",
    ),
    "aliases": ("/api/agents/import", {"agents": ALIASES, "dryRun": True}, "100,000 values"),
    "A2A data": (
        "/a2a/agent",
        a2a("message/send", parts=[{"kind": "data", "data": {"rows": EMPTIES}}]),
        "completed",
    ),
    "MCP": ("/mcp", rpc("initialize", clientInfo={"icons": EMPTIES}), "2,000 values"),
}


@pytest.mark.parametrize("case", WRONG_ITEMS)
def test_a_long_list_gets_a_short_answer(admin, key, capped, case):
    path, body, complaint = WRONG_ITEMS[case]
    headers = JSON | (bearer(key) if path == "/mcp" else {})
    admin.send("POST", path, rpc("ping"), headers)  # the first request imports libraries

    with capped():
        answer = admin.send("POST", path, body, headers)

    assert complaint in answer.text
    assert len(answer.text) < 2000 or complaint == "completed"


def test_arguments_and_edits_with_many_wrong_items_get_a_short_answer(
    admin, user, add_agent, capped
):
    rows = {"type": "array", "items": {"required": list("abcdefgh")}}
    schema = {"type": "object", "properties": {"rows": {"anyOf": [rows, {"type": "null"}]}}}
    policy = {"name": "boss", "approvers": {"users": ["boss"]}, "allowEdit": True}
    boss = admin.user("boss")
    admin.post("/api/approval-policies", policy)
    add_agent(call("pay", {"rows": None}), echo_results)
    admin.tool("pay", inputSchema=schema)
    admin.grant("pay", approvalPolicy="boss")
    client = RawClient(admin.http, admin.post("/api/agents/agent/keys", {}))
    (surface,) = user.pending(user.run())

    with capped():
        assert error_in(client.call("pay", {"rows": EMPTIES}))["code"] == "invalid_arguments"
    with capped():
        assert "1,000 arguments" in error_in(client.call("pay", keys(MANY), wait=False))["message"]
    with capped():
        boss.approve(surface, editedArgs={"rows": EMPTIES}, expect=422)
    with capped():
        boss.approve(surface, reason=EMPTIES, expect=422)


def test_a_large_request_of_real_use_is_served(admin, add_agent, capped):
    add_agent(say("Hello"))
    history = [{"id": str(n), "role": "user", "content": 'a, "b", [c]' * 40} for n in range(10_000)]
    with capped():
        answer = admin.send("POST", "/api/agents/agent/ag-ui", ag_ui(messages=history))
    assert "RUN_FINISHED" in answer.text


def test_without_a_token_little_is_read(admin):
    answer = admin.http.post("/api/sign-in", json={"token": "x" * 100_000})
    assert (answer.status_code, "64 KiB" in answer.text) == (413, True)


def test_endless_headers_are_refused(admin):
    address = admin.http.base_url
    with socket.create_connection((address.host, address.port), timeout=WAIT) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nX: " + b"x" * MAX_HEAD_BYTES)
        assert connection.recv(1000).startswith(b"HTTP/1.1 400")


def test_everyday_patterns_fit():
    uuid = "^[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}$"
    fields = {"id": {"pattern": uuid}, "note": {"pattern": "^(?!-).{1,80}$"}}
    tools = [{"name": f"t{n}", "inputSchema": {"properties": fields}} for n in range(40)]
    assert len(TypeAdapter(ClientTools).validate_python(tools)) == 40
    assert Schema({"pattern": r"^\p{L}{1,100}$"}).complaint_about("Zoë") is None


def test_a_list_that_states_no_limit_has_one():
    class Unlimited(Model):
        numbers: list[int]

    assert len(parse_model(Unlimited, {"numbers": [1] * 10_000}).numbers) == 10_000
    with pytest.raises(Invalid, match="`numbers`: may have at most 10,000 items, not 10,001"):
        parse_model(Unlimited, {"numbers": ["wrong"] * 10_001})


def test_a_large_value_is_told_only_what_is_true_of_it():
    schema = Schema({"items": {"type": "integer"}, "minItems": 100})
    assert schema.complaint_about([1] * 6000) is None
    assert schema.complaint_about(["a"] * 6000).startswith('/0: the value is not of type "integer"')
    assert "does not fit the schema" in schema.complaint_about([1] * 6000 + ["a"])


_TEXT = st.text('\\",[]{}: a')


@settings(max_examples=200, deadline=None, database=None)
@given(st.recursive(st.none() | _TEXT, lambda v: st.lists(v) | st.dictionaries(_TEXT, v)))
def test_values_are_counted_exactly_whatever_the_strings_hold(value):
    def count(held):
        inner = held.values() if isinstance(held, dict) else held if isinstance(held, list) else ()
        return 1 + sum(map(count, inner))

    text = json.dumps([value], indent=1).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(input_limits, "MAX_VALUES", count([value]))
        input_limits.require_few_values(text)
        patch.setattr(input_limits, "MAX_VALUES", count([value]) - 1)
        with pytest.raises(TooLarge):
            input_limits.require_few_values(text)
