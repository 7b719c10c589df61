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


@pytest.fixture(autouse=True)
def journals(tmp_path_factory, monkeypatch):
    """Keeps unfinished flows out of the developer's home."""
    monkeypatch.setenv("XDG_STATE_HOME", str(folder := tmp_path_factory.mktemp("state")))
    return folder
