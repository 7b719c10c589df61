"""The examples in docs/how-to/govern-an-agent.md."""

import pytest

from tests.sdk.integrations import programs
from tests.test_docs import examples

REFUND = ("refund", {"order": "A-1", "cents": 500})


@pytest.mark.parametrize(
    ("index", "Program", "model"),
    [
        (1, programs.OpenAIAgents, programs.openai_model),
        (2, programs.LangChain, programs.chat_model),
        (3, programs.LangGraph, programs.chat_model),
        (4, programs.PydanticAI, programs.pydantic_model),
    ],
)
def test_the_example_refunds_and_is_recorded(admin, register, index, Program, model):
    shown = examples("docs/how-to/govern-an-agent.md", "python")
    exec(shown[0] + shown[index], scope := {"model": model(REFUND)})
    program = Program([])
    program.agent = scope["agent"]
    register(program.agent)
    assert program.run() == "Refunded 500 cents of A-1"
    assert programs.statuses(admin) == ["succeeded"]
