"""Governed functions against the real server."""

import asyncio
import multiprocessing
import pickle
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from functools import partial
from types import SimpleNamespace

import httpx
import pytest
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel

from agentic_sdk import (
    AuthenticationError,
    CallClient,
    CallFailedError,
    CallPendingError,
    CallRefusedError,
    PlatformError,
    ResultUnavailableError,
    UnreachableError,
    UnreportedError,
    call_context,
    governed,
)
from agentic_sdk.calls import declaration_of, error_for_model, exchange
from tests.support.serving import serve_in_thread
from tests.support.stack import NO_TLS, WAIT
from tests.test_docs import examples

CARD = "4111 1111 1111 1111"


class Receipt(BaseModel):
    amount: Decimal
    day: date
    note: str = ""


@pytest.fixture
def register(admin, monkeypatch):
    """Governs and registers a function. The environment gets the agent's key."""
    monkeypatch.setenv("AGENTIC_PLATFORM_URL", admin.url)

    def register(function, **options):
        function = governed(function, **{"require_approval": False} | options)
        body = {"agent": "agent", "functions": [declaration_of(function)], "key": "new"}
        monkeypatch.setenv("AGENTIC_AGENT_KEY", admin.post("/api/functions", body)["agentKey"])
        return function

    return register


@pytest.fixture
def ran():
    return []


@pytest.fixture
def pay(ran):
    def pay(amount: Decimal, notes: list[str] = []) -> Receipt:  # noqa: B006
        ran.append(amount)
        return Receipt(amount=amount, day=date(2030, 1, 2), note=" ".join(notes))

    return pay


@pytest.fixture
def proxy(admin):
    """Stands before the server. `fault` may answer in place of the server, or after it."""
    app, state = FastAPI(), SimpleNamespace(fault=lambda path, forward: forward(), ports=set())

    @app.post("/{path:path}")
    async def relay(path: str, request: Request):
        body, url = await request.body(), f"{admin.url}/{path}?{request.url.query}"
        state.ports.add(request.client.port)

        def forward():
            answer = httpx.post(
                url, content=body, headers=request.headers, verify=NO_TLS, timeout=60
            )
            return Response(answer.content, answer.status_code)

        return await asyncio.to_thread(state.fault, path, forward)

    with serve_in_thread(app) as url, call_context(client=CallClient(url)):
        yield state


def cards(admin):
    return admin.items("/api/surfaces", status="pending")


def test_a_rule_compares_a_decimal_and_its_denial_is_raised(admin, register, pay, ran):
    pay = register(pay)
    over = 'context.args.amount.greaterThan(decimal("100.0"))'
    admin.policy(f'forbid (principal, action, resource == Tool::"pay") when {{ {over} }};')

    assert pay(Decimal("99.50")).amount == Decimal("99.50")
    with pytest.raises(CallRefusedError) as refused:
        pay(Decimal("100.01"))

    assert (refused.value.code, ran) == ("denied", [Decimal("99.50")])
    assert error_for_model(refused.value).startswith('{"error":{"code":"denied","message":"')


def test_an_unknown_function_is_refused_with_the_remedy(register, pay):
    register(pay)

    with pytest.raises(CallRefusedError, match="agentic register"):
        governed(pay, name="other")(1)


def test_what_runs_is_what_was_approved(admin, register, pay):
    pay = register(pay)
    approver = admin.user("approver")
    rules = {"name": "finance", "approvers": {"users": ["approver"]}, "allowEdit": True}
    admin.post("/api/approval-policies", rules)
    admin.policy('@approval("finance") forbid (principal, action, resource == Tool::"pay");')
    notes = ["rent"]

    def approve(call):
        notes.append("unseen")
        (card,) = cards(admin)
        assert card["id"] in call.url
        approver.approve(card, editedArgs={"amount": 0.1, "notes": ["rent"]})

    with call_context(on_waiting=approve):
        receipt = pay(500, notes)

    assert (receipt.amount, receipt.note) == (Decimal("0.1"), "rent")


def test_it_says_where_it_waits_and_a_rejection_is_raised(admin, register, pay, ran, caplog):
    pay = register(pay, require_approval=True)

    def reject(record):
        admin.answer(*cards(admin), confirmed=False)
        return True

    with (
        caplog.filtering(SimpleNamespace(filter=reject)),
        pytest.raises(CallRefusedError) as refused,
    ):
        pay(5)

    assert (refused.value.code, ran) == ("rejected", [])
    assert caplog.messages[0].startswith("pay is waiting for a person at http")


def test_a_call_resumes_from_its_error_and_runs_once(admin, register, pay, ran):
    pay = register(pay, require_approval=True, wait=0)
    with pytest.raises(CallPendingError) as raised, call_context(session_id="chat"):
        pay(5)
    pending = pickle.loads(pickle.dumps(raised.value))
    admin.approve(*cards(admin))

    with call_context(key=pending.key, session_id=pending.session_id):
        first, replayed = pay(5), pay(5)

    assert (pending.code, str(pending)) == ("approval_pending", str(raised.value))
    assert first == replayed == Receipt(amount=5, day=date(2030, 1, 2))
    assert (ran, cards(admin)) == ([5], [])


RESTARTED = """
import agentic_sdk

@agentic_sdk.governed
def label(tags: set[str]) -> str:
    print("ran")
    return "labelled"

try:
    with agentic_sdk.call_context(key="one", wait=0):
        print(label(set("abcdefgh")))
except agentic_sdk.CallPendingError as pending:
    print(pending.code)
"""


def test_a_call_resumes_in_another_process_and_runs_once(admin, register, monkeypatch):
    def label(tags: set[str]) -> str: ...

    def start(seed):
        monkeypatch.setenv("PYTHONHASHSEED", seed)  # Each process orders the set in its own way.
        return subprocess.check_output([sys.executable, "-c", RESTARTED], text=True).split()

    register(label, require_approval=True)
    assert start("1") == ["approval_pending"]
    admin.approve(*cards(admin))

    assert [start("2"), start("3")] == [["ran", "labelled"], ["labelled"]]


def test_the_reference_pages_examples(admin, register):
    page = {"__name__": "page"}
    for example in examples("docs/reference/governed-reference.md", "python"):
        exec(example, page)
    register(page["refund"].__wrapped__, require_approval=True)

    page["test_refund"]()
    assert page["handle"]("A1") == page["handle"]("A1") != "Refunded 10 for A1"
    admin.approve(*cards(admin))
    assert page["handle"]("A1") == "Refunded 10 for A1"


async def test_an_exception_is_reported_without_its_text_and_raised_again(register, ran):
    @register
    async def fail():
        ran.append(1)
        raise KeyError("hunter2")

    with call_context(key="one"):
        with pytest.raises(KeyError, match="hunter2"):
            await fail()
        with pytest.raises(CallFailedError, match="raised KeyError") as failed:
            await fail()

    assert (failed.value.code, ran) == ("tool_error", [1])
    assert "hunter2" not in str(failed.value)


@pytest.mark.parametrize("read_only", [True, False])
def test_guardrails_decide_what_the_caller_gets(admin, register, read_only):
    @partial(register, read_only=read_only)
    def look_up(hidden: bool) -> Receipt:
        return Receipt(amount=1, day=date(2030, 1, 2), note="falcon" if hidden else f"a {CARD}")

    redact = {"detector": "personal-data", "kinds": ["card"], "action": "redact"}
    block = {"detector": "patterns", "patterns": ["falcon"]}
    admin.post("/api/guardrails", {"name": "cards", "stages": ["results"], **redact})
    admin.post("/api/guardrails", {"name": "names", "stages": ["results"], **block})

    assert look_up(False).note == "a [redacted card]"
    with pytest.raises((CallFailedError, ResultUnavailableError)) as blocked:
        look_up(True)

    assert blocked.value.code == "blocked"
    assert "falcon" not in repr(vars(blocked.value))


def test_a_result_that_is_not_json_is_returned_but_cannot_be_replayed(register):
    thing = threading.Event()

    @register
    def make() -> threading.Event:
        return thing

    with call_context(key="one"):
        assert make() is thing
        with pytest.raises(ResultUnavailableError, match="make ran") as unavailable:
            make()

    assert unavailable.value.result == str(thing)


@pytest.mark.parametrize("read_only", [True, False])
def test_a_result_too_large_to_send_is_kept_and_the_call_closes(register, read_only):
    @partial(register, read_only=read_only)
    def export() -> list[int]:
        return [0] * 300_000

    with call_context(key="one", wait=0):
        with pytest.raises(ResultUnavailableError) as first:
            export()
        with pytest.raises(CallFailedError if read_only else ResultUnavailableError):
            export()

    assert len(first.value.result) == 300_000


def test_nothing_runs_without_the_platforms_word(register, pay, ran, monkeypatch):
    pay = register(pay)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = CallClient(f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(UnreachableError) as lost, call_context(client=nowhere, key="one"):
            pay(1)
    with pytest.raises(AuthenticationError), call_context(client=CallClient(agent_key="wrong")):
        pay(1)
    monkeypatch.delenv("AGENTIC_AGENT_KEY")
    with pytest.raises(PlatformError, match="AGENTIC_AGENT_KEY"):
        pay(1)

    assert (lost.value.idempotency_key, ran) == ("one", [])


def test_a_lost_report_is_repeated_on_the_same_connection(register, pay, ran, proxy):
    pay, reports = register(pay), []

    def lose_two(path, forward):
        if not path.endswith("/result") or len(reports) == 2:
            return forward()
        reports.append(forward() if reports else None)
        return Response(status_code=502)

    proxy.fault = lose_two

    assert (pay(5).amount, ran, len(reports), len(proxy.ports)) == (5, [5], 2, 1)


def test_a_long_outage_loses_no_result(register, pay, ran, proxy, monkeypatch):
    pay, healthy = register(pay), proxy.fault
    proxy.fault = lambda path, send: Response(status_code=503) if "result" in path else send()
    with monkeypatch.context() as patch:
        patch.setattr(exchange, "REPORT_SECONDS", 0)
        with pytest.raises(UnreportedError) as unreported:
            pay(5)
    proxy.fault = healthy

    with call_context(key=unreported.value.key):
        assert pay(5) == unreported.value.result
    assert ran == [5]


def test_an_interrupted_function_is_neither_reported_nor_repeated(register, ran):
    @register
    def wipe():
        ran.append(1)
        raise KeyboardInterrupt

    with call_context(key="one", wait=0):
        with pytest.raises(KeyboardInterrupt):
            wipe()
        with pytest.raises(CallPendingError) as pending:
            wipe()

    assert (pending.value.code, ran) == ("call_pending", [1])


@pytest.mark.parametrize("key", [None, "kept"])
async def test_cancelling_a_wait_withdraws_the_call_unless_it_can_be_resumed(admin, register, key):
    async def wipe() -> str:
        return "wiped"

    wipe, waiting = register(wipe, require_approval=True), asyncio.Queue()
    with call_context(key=key, on_waiting=waiting.put):
        task = asyncio.create_task(wipe())
        call = await asyncio.wait_for(waiting.get(), WAIT)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    with call_context(key=call.key):
        if key:
            admin.approve(*cards(admin))
            assert await wipe() == "wiped"
        else:
            with pytest.raises(CallRefusedError) as refused:
                await wipe()
            assert refused.value.code == "cancelled"
    assert cards(admin) == []


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_threads_event_loops_and_forks_share_the_function(register):
    @register
    async def double(number: int) -> int:
        return 2 * number

    def call(number):
        return asyncio.run(double(number))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, range(8))) == list(range(0, 16, 2))
    answer = multiprocessing.get_context("fork").Value("i")
    child = multiprocessing.get_context("fork").Process(
        target=lambda: setattr(answer, "value", call(21))
    )
    child.start()
    child.join()

    assert (answer.value, call(2)) == (42, 4)


def test_a_function_with_the_name_of_an_mcp_tool_runs_neither(admin, register, tools, mark, ran):
    register(lambda: None, name="other")
    admin.tool("pay")
    admin.grant("pay")

    @governed
    def pay(amount: int, to: str):
        ran.append(amount)

    with pytest.raises(CallRefusedError, match="another name"):
        pay(3, mark)
    assert (ran, tools.calls(to=mark)) == ([], [])
