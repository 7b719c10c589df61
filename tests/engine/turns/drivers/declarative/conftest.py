import pytest

from tests.support.http_api import Api
from tests.support.model_server import model_server
from tests.support.serving import serve_in_thread


@pytest.fixture(scope="session")
def models():
    with model_server() as server:
        yield server


@pytest.fixture
def api():
    api = Api()

    async def app(scope, receive, send):
        await api.app(scope, receive, send)

    with serve_in_thread(app) as api.url:
        yield api
