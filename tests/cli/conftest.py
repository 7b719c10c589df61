import pytest

from tests.cli.shell import Shell


@pytest.fixture
def shell(admin):
    return Shell.of(admin)


@pytest.fixture
def needs_approval(admin):
    """Gives the agent the tool `pay`, behind an approval."""

    def grant(**conditions):
        admin.tool("pay")
        admin.grant("pay", requireApproval=True, **conditions)

    return grant
