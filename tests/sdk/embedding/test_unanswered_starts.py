"""Starting a run while the answers get lost."""

import pytest

from agentic_sdk import ApiError, PlatformClient, UnreachableError
from tests.support.agents import Gate, say

BROKEN = UnreachableError("The connection broke.", code="unreachable")
BAD_GATEWAY = ApiError("A proxy gave up.", code="unexpected_answer", status=502)
TOO_MANY = ApiError("Slow down.", code="too_many", status=429)


class Lossy(PlatformClient):
    """Each start arrives, and `losses` replace its answers."""

    losses = ()

    async def request(self, method, path, **options):
        answer = await super().request(method, path, **options)
        if (method, path) == ("POST", "/api/runs") and self.losses:
            loss, *self.losses = self.losses
            raise loss
        return answer


@pytest.mark.parametrize("method", ["run", "start_run"])
async def test_a_start_is_repeated_until_it_is_answered(admin, add_agent, method):
    add_agent(say("Hi"))

    async with Lossy(admin.url, admin.token) as client:
        client.losses = [BROKEN, BAD_GATEWAY, TOO_MANY]
        run = await getattr(client, method)("agent", "Go")

    assert [each["id"] for each in admin.items("/api/runs")] == [run["id"]]


@pytest.fixture
async def impatient(admin, monkeypatch):
    monkeypatch.setattr("agentic_sdk.client.retries.PATIENCE_SECONDS", 0)
    async with Lossy(admin.url, admin.token) as client:
        client.losses = [BROKEN]
        yield client


async def test_an_attached_run_whose_start_is_never_answered_is_cancelled(
    admin, add_agent, impatient
):
    add_agent([Gate(), say("Never")])

    with pytest.raises(UnreachableError) as caught:
        await impatient.run("agent", "Go")

    assert admin.ended({"id": caught.value.run_id})["status"] == "cancelled"


async def test_the_error_has_the_key_that_finds_the_run(admin, add_agent, impatient):
    add_agent(say("Hi"))
    with pytest.raises(UnreachableError) as caught:
        await impatient.start_run("agent", "Go")

    run = await impatient.start_run("agent", "Go", idempotency_key=caught.value.idempotency_key)

    assert [each["id"] for each in admin.items("/api/runs")] == [run["id"]]
