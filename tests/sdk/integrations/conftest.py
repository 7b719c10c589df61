import pytest

from agentic_sdk.integrations import tools_of


@pytest.fixture
def register(admin, monkeypatch):
    """Registers an agent's tools and gives this process its key. Those in `ask` need approval."""

    def register(agent, ask=(), more=()):
        functions = [f | {"requireApproval": f["name"] in ask} for f in (*tools_of(agent), *more)]
        answer = admin.post("/api/functions", {"agent": "shop", "functions": functions})
        for name in ask:
            conditions = {"requireApproval": True, "approvalPolicy": "finance"}
            admin.patch(f"/api/grants/shop.{name}", {"conditions": conditions})
        monkeypatch.setenv("AGENTIC_PLATFORM_URL", admin.url)
        monkeypatch.setenv("AGENTIC_AGENT_KEY", answer["agentKey"])

    return register


@pytest.fixture
def decide(admin):
    """Answers the one open approval. It also serves as `on_waiting`."""
    approver = admin.user("approver")
    policy = {"name": "finance", "approvers": {"users": ["approver"]}, "allowEdit": True}
    admin.post("/api/approval-policies", policy)

    def decide(call=None, *, confirmed=True, **context):
        (surface,) = approver.items("/api/surfaces", status="pending")
        approver.answer(surface, confirmed=confirmed, **context)

    return decide


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    def pay(to: str, amount: int = 10) -> str:
        """Pays someone."""
        paid.append((to, amount))
        return f"Paid {amount} to {to}, payment {len(paid)}"

    return pay
