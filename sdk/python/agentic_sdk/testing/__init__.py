"""Tests an agent in process with `MockPlatform`, or over HTTP with `ContractTestSuite`."""

from agentic_sdk.testing.contract import ContractResult, ContractTestSuite
from agentic_sdk.testing.mock_calls import MockCalls
from agentic_sdk.testing.mock_platform import MockPlatform, PendingSurface, RunFailedError
from agentic_sdk.testing.mock_tools import RecordedCall

__all__ = [
    "ContractResult",
    "ContractTestSuite",
    "MockCalls",
    "MockPlatform",
    "PendingSurface",
    "RecordedCall",
    "RunFailedError",
]
