import pytest

from tests.support.serving import serve_in_thread
from tests.telemetry.collector import Collector


@pytest.fixture(scope="module")
def collector():
    collector = Collector()
    with serve_in_thread(collector) as collector.url:
        yield collector
