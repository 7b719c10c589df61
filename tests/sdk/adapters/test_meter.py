import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from agentic_sdk.adapters.langgraph.usage import Meter


@pytest.mark.anyio
async def test_each_model_is_charged_its_own_tokens():
    meter, counts = Meter(), {"input_tokens": 2, "output_tokens": 1, "total_tokens": 3}
    counts["input_token_details"] = {"cache_read": 1}
    for name in ["big", "small", "big"]:
        reply = AIMessage("Hi", usage_metadata=counts, response_metadata={"model_name": name})
        await GenericFakeChatModel(messages=iter([reply])).ainvoke("Hi", {"callbacks": [meter]})

    spent = [(each.model, each.total_tokens, each.cached_input_tokens) for each in meter.total()]
    assert spent == [("big", 6, 2), ("small", 3, 1)]
