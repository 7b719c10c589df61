"""What a model is told when a local tool raises."""

import pytest
from pydantic import BaseModel, field_validator

import agentic_sdk
from agentic_sdk.client.local_tools import LocalTool

SECRET = "postgres://app:hunter2@db"


class Order(BaseModel):
    number: int

    @field_validator("number")
    @classmethod
    def _is_positive(cls, number):
        if number < 1:
            raise ValueError("orders count from 1")
        return number


def connect():
    raise ConnectionError(SECRET)


def read_row():
    return Order(number=SECRET)


@pytest.mark.parametrize(
    ("function", "kind"), [(connect, "ConnectionError"), (read_row, "ValidationError")]
)
async def test_an_exceptions_text_goes_to_the_log_and_not_to_the_model(caplog, function, kind):
    answer = await LocalTool("tool", function).answer({})

    assert answer == {"error": f"The tool raised {kind}. Its program's log has the traceback."}
    assert SECRET in caplog.text


async def test_a_tool_error_is_told_as_it_is():
    def find():
        raise agentic_sdk.ToolError("There is no such order.")

    assert await LocalTool("find", find).answer({}) == {"error": "There is no such order."}


async def test_the_model_learns_what_is_wrong_with_its_arguments():
    def find(order: Order): ...

    answer = await LocalTool("find", find).answer({"order": {"number": 0}})

    assert "order.number" in answer["error"]
    assert "orders count from 1" in answer["error"]
