"""What `@governed` makes of a signature, with no server."""

import asyncio
import inspect
import pickle
import socket
import subprocess
import sys
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from functools import partial, wraps
from typing import Annotated

import pytest
from pydantic import BaseModel, Field, SecretStr

from agentic_sdk import CallRefusedError, call_context, governed
from agentic_sdk.calls import already_governed, current_context, declaration_of, idempotency_key
from agentic_sdk.calls.json_values import result_json
from agentic_sdk.testing import MockCalls


class Speed(Enum):
    SLOW = "slow"
    FAST = "fast"


class Payee(BaseModel):
    full_name: str = Field(alias="fullName")


@dataclass
class Line:
    price: Decimal
    count: int = 1


@governed(read_only=True, risk_level="low")
def order(
    payee: Payee,
    /,
    lines: list[Line],
    *,
    due: date = date(2030, 1, 2),
    speed: Speed = Speed.SLOW,
    tags: frozenset[str] = frozenset("cab"),
    json: Annotated[int, Field(gt=0)] = Field(3),
):
    """Places an order.

    Args:
        lines: What to buy.
    """
    return payee, lines, due, speed, json


ADA = Payee(fullName="Ada")


@pytest.fixture
def calls():
    with MockCalls() as calls:
        yield calls


def test_the_declaration_comes_from_the_signature_and_the_docstring():
    declared = declaration_of(order)
    schema = declared.pop("inputSchema")

    assert declared == {
        "name": "order",
        "description": "Places an order.",
        "category": "read-only",
        "riskLevel": "low",
    }
    assert (schema["required"], schema["additionalProperties"]) == (["payee", "lines"], False)
    assert schema["properties"]["lines"]["description"] == "What to buy."
    assert schema["properties"]["json"]["exclusiveMinimum"] == 0
    assert inspect.signature(order) == inspect.signature(order.__wrapped__)
    assert pickle.loads(pickle.dumps(order)) is order


def test_rules_see_defaults_and_decimals_as_numbers(calls):
    long = Decimal("0.12345678901234567890")

    _, lines, *_ = order(ADA, [Line(Decimal("12.10")), Line(long)])

    assert calls.asked[0][1] == {
        "payee": {"fullName": "Ada"},
        "lines": [{"price": 12.1, "count": 1}, {"price": str(long), "count": 1}],
        "due": "2030-01-02",
        "speed": "slow",
        "tags": ["a", "b", "c"],
        "json": 3,
    }
    assert str(lines[0].price) == "12.10"


def test_edits_arrive_as_the_declared_types(calls):
    calls.edit(
        "order", payee={"fullName": "Bo"}, lines=[{"price": 0.1}], due="2031-05-06", speed="fast"
    )

    edited = (Payee(fullName="Bo"), [Line(Decimal("0.1"))], date(2031, 5, 6), Speed.FAST, 3)
    assert order(ADA, []) == edited


def test_an_edit_that_does_not_fit_stops_the_call(calls):
    calls.edit("order", due="[redacted date]")

    with pytest.raises(CallRefusedError, match=r"edited or redacted.* due: ") as refused:
        order(ADA, [])

    assert refused.value.code == "invalid_arguments"


@pytest.mark.parametrize(
    "value", [float("nan"), [{"a": float("inf")}], threading.Lock(), iter([1]), b"\xff"]
)
def test_an_argument_that_nobody_could_check_is_refused_by_name(calls, value):
    @governed
    def send(payload):
        raise AssertionError("It ran")

    with pytest.raises(CallRefusedError, match="payload: It has no JSON form"):
        send(value)

    assert calls.asked == []


class Account(BaseModel):
    name: str
    bank: str = Field("ours", exclude=True)
    _route: str = "local"


class Foreign(Account):
    country: str


@dataclass
class Discounted(Line):
    off: int = 0


def test_an_argument_that_hides_something_from_the_rules_is_refused(calls):
    @governed
    def send(accounts: dict[str, list[Account]], line: Line | None = None):
        return "sent"

    rerouted = Account(name="a")
    rerouted._route = "abroad"
    hiding = {
        "_route": rerouted,
        "bank": Account(name="a", bank="theirs"),
        "country": Foreign(name="a", country="x"),
    }
    for name, account in hiding.items():
        with pytest.raises(CallRefusedError, match=f"accounts: .* `{name}`"):
            send({"to": [account]})
    with pytest.raises(CallRefusedError, match=r"line: .* `off`"):
        send({}, Discounted(Decimal(1), off=5))

    assert calls.asked == []
    assert send({"to": [Account(name="a")]}) == "sent"


def takes_object(bad: socket.socket): ...
def takes_callable(bad: type[int] | threading.Event): ...
def takes_many(*bad: int): ...
def takes_any(**bad): ...
def takes_secret(bad: list[SecretStr]): ...
def takes_stream(bad: Iterable[int]): ...
def takes_unknown(fine: int, bad: "Missing"): ...  # noqa: F821
def takes_sentinel(bad=object()): ...  # noqa: B008


@pytest.mark.parametrize("function", [f for n, f in globals().items() if n.startswith("takes_")])
def test_what_cannot_be_described_is_refused_by_name(function):
    with pytest.raises(TypeError, match=f"`bad` of the tool '{function.__name__}'"):
        governed(function)


def test_what_would_run_after_its_report_is_refused(calls):
    def lines():
        yield

    async def chunks():
        yield

    async def later():
        raise AssertionError("It ran")

    for generator in (lines, chunks):
        with pytest.raises(TypeError, match="is a generator"):
            governed(generator)
    with pytest.raises(TypeError, match="returned a coroutine"):
        governed(wraps(later)(lambda: later()))()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: governed("refund"), "takes a function, not a str"),
        (lambda: governed(readonly=True), "no option `readonly`"),
        (lambda: governed(lambda: 1), "has no name"),
        (lambda: governed(takes_many, name="x", wait=-1), "any number"),
        (lambda: current_context(wait=-1), "number of seconds"),
        (lambda: current_context(key=""), "`key` must be"),
        (lambda: current_context(session="s"), "no option `session`"),
    ],
)
def test_a_mistake_in_its_use_is_explained(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake()


async def test_methods_partials_and_contexts_that_only_type_checkers_import():
    class Shop:
        @governed
        async def sell(self, context: "RunContext[Shop]", note: str = None) -> "Shop":  # noqa: F821, RUF013
            return self, context

        @governed
        @classmethod
        def open(cls, hour: int):
            return cls

    def add(a: int, b: int):
        return a + b

    shop, context = Shop(), threading.Lock()
    with MockCalls() as calls:
        assert await shop.sell(context) == (shop, context)
        assert Shop.open(9) is Shop
        assert governed(partial(add, 1))(2) == 3

    assert calls.asked == [("sell", {"note": None}), ("open", {"hour": 9}), ("add", {"b": 2})]
    assert inspect.iscoroutinefunction(shop.sell)
    assert declaration_of(shop.sell)["name"] == "sell"


def test_one_admission_covers_one_call(calls):
    @governed
    def count_down(number: int):
        return number and count_down(number - 1)

    with already_governed("count_down"):
        order(ADA, [])
        count_down(2)
    calls.run("count_down", {"number": 0}, lambda arguments: count_down(**arguments))
    governed(count_down)(0)

    assert [arguments.get("number") for _, arguments in calls.asked] == [None, 1, 0, 0, 0]


async def test_each_task_and_thread_has_its_own_context():
    both = asyncio.Barrier(2)

    async def session(id):
        with call_context(session_id=id):
            await both.wait()
            return await asyncio.to_thread(current_context)

    with call_context(wait=0), ThreadPoolExecutor() as pool:
        seen = await asyncio.gather(session("a"), session("b"))
        assert pool.submit(current_context).result() == {}

    assert seen == [{"wait": 0, "session_id": "a"}, {"wait": 0, "session_id": "b"}]


def test_the_key_depends_on_all_four_parts_but_not_on_order():
    parts = ("session", "call_0", "pay", {"a": 1, "b": 2})
    others = [(*parts[:n], "other", *parts[n + 1 :]) for n in range(4)]

    assert len({idempotency_key(*each) for each in (parts, *others)}) == 5
    assert idempotency_key(*parts) == idempotency_key(*parts[:3], {"b": 2, "a": 1})


def test_any_result_has_a_json_form_and_is_left_intact():
    rest, loop = iter([1]), []
    loop.append(loop)
    value = {1: Line(Decimal("1.5")), "b": b"\xff", "n": float("nan"), "rest": rest, "p": ADA}

    assert result_json(value) == {
        "1": {"price": "1.5", "count": 1},
        "b": {"base64": "/w=="},
        "n": "NaN",
        "rest": str(rest),
        "p": {"fullName": "Ada"},
    }
    assert (list(rest), result_json(loop)) == ([1], "[[...]]")


def test_importing_the_package_imports_nothing_else():
    script = "import sys; old = {*sys.modules}; import agentic_sdk; print({*sys.modules} - old)"

    assert subprocess.check_output([sys.executable, "-c", script]) == b"{'agentic_sdk'}\n"
