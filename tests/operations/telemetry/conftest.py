import pytest

from tests.operations.telemetry.collector import Collector
from tests.support.serving import serve_in_thread


@pytest.fixture(scope="module")
def collector():
    collector = Collector()
    with serve_in_thread(collector) as collector.url:
        yield collector
