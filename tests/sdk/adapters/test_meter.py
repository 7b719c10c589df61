import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from agentic_sdk.adapters.langgraph.usage import Meter


@pytest.mark.anyio
@pytest.mark.parametrize(("names", "named"), [(["big", "big"], "big"), (["big", "small"], None)])
async def test_tokens_of_several_models_are_not_charged_to_one(names, named):
    meter, counts = Meter(), {"input_tokens": 2, "output_tokens": 1, "total_tokens": 3}
    for name in names:
        reply = AIMessage("Hi", usage_metadata=counts, response_metadata={"model_name": name})
        await GenericFakeChatModel(messages=iter([reply])).ainvoke("Hi", {"callbacks": [meter]})

    assert (meter.total().model, meter.total().total_tokens) == (named, 6)
