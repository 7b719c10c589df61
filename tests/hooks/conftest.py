import pytest

from tests.hooks.assistants import NAMES, Assistant


@pytest.fixture(params=NAMES)
def name(request):
    return request.param


@pytest.fixture
def unconnected(name, tmp_path):
    return Assistant(name, tmp_path)
