import pytest

from tests.support.model_server import model_server


@pytest.fixture
def model():
    with model_server() as server:
        yield server


@pytest.fixture
def configure(admin):
    return lambda **fields: admin.post("/api/memory-settings", fields)
