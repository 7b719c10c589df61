import pytest

from tests.cli.shell import Agentic, Shell
from tests.engine.turns.drivers.declarative.conftest import models

__all__ = ["models"]


@pytest.fixture
def shell(admin):
    return Shell.of(admin)


@pytest.fixture
def agentic(admin, tmp_path, monkeypatch):
    """An administrator's, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return Agentic.of(admin)


@pytest.fixture
def needs_approval(admin):
    """Gives the agent the tool `pay`, behind an approval."""

    def grant(**conditions):
        admin.tool("pay")
        admin.grant("pay", requireApproval=True, **conditions)

    return grant
