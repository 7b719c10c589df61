import pytest

import agentic_sdk.flows as af
from tests.support.conversations import last_words


@pytest.fixture
def agent(model):
    """Makes agents whose model, unless it is scripted otherwise, quotes the last message."""
    model.turns = [lambda body: f"re {last_words(body)}"]

    def make(name="helper", instructions="Help.", **fields):
        return af.Agent(name=name, instructions=instructions, model=model.spec, **fields)

    return make
