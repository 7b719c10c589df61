import pytest

from tests.engine.turns.drivers.declarative.conftest import models

__all__ = ["models"]


@pytest.fixture
def evaluate(admin):
    """Returns the completed evaluation, with its cases under `cases`."""

    def run(*cases, caller=admin, version=None, **terms):
        caller.post(
            "/api/apply", {"resources": {"datasets": [{"name": "suite", "cases": cases, **terms}]}}
        )
        body = {"agentId": "agent", "datasetId": "suite", "version": version}
        evaluation = caller.post("/api/evaluations", body, wait=60)
        assert evaluation["status"] == "completed"
        return evaluation | {"cases": caller.items(f"/api/evaluations/{evaluation['id']}/cases")}

    return run
