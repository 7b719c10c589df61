"""Which JSON-RPC errors show that a call took no effect."""

import pytest
from mcp import MCPError

from orchestrator.domain.calls import ResultLost
from orchestrator.infra.clients.mcp.errors import result_of_error


@pytest.mark.parametrize("code", [-32001, -32000, -32050, -32603, -32800, 0, 408, 502])
def test_errors_that_can_follow_the_work(code):
    with pytest.raises(ResultLost):
        result_of_error(MCPError(code, "Words"))


@pytest.mark.parametrize("code", [-32700, -32600, -32601, -32602, -32021, -32042, 402, 1001])
def test_errors_that_refuse_the_call(code):
    assert result_of_error(MCPError(code, "Words")).is_error
