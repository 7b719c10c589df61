import pytest
import tools_server
from agent import IncidentAgent

from agentic_sdk.testing import MockPlatform

pytestmark = pytest.mark.anyio

REPORT = "Checkout is timing out"


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def platform():
    """Mocks the orchestrator with the example's tools, and the approvals that they need."""
    platform = MockPlatform(IncidentAgent())
    for tool in IncidentAgent.new_tools:
        function = getattr(tools_server, tool.name)
        needs_approval = (tool.conditions or {}).get("requireApproval", False)
        platform.register_tool(
            tool.name,
            lambda arguments, function=function: function(**arguments),
            require_approval=needs_approval,
            allow_edit=needs_approval,
        )
    return platform


def down(arguments):
    raise ConnectionError("It is down.")


def succeeded(platform):
    return [call.name for call in platform.calls if call.status == "succeeded"]


def ticket(platform):
    (surface,) = platform.pending
    assert surface.call.name == "create_ticket"
    return surface.call.arguments


async def test_nothing_is_written_before_approval(platform):
    assert "SEV1" in await platform.send_message(REPORT)
    assert ticket(platform)["title"] == "32% of requests to checkout fail"
    assert not {"create_ticket", "post_to_slack"} & set(succeeded(platform))


async def test_an_approved_triage_uses_each_tool_once(platform):
    await platform.send_message(REPORT)
    assert (await platform.approve()).startswith("Opened INC-")
    assert sorted(succeeded(platform)) == sorted(tool.name for tool in IncidentAgent.new_tools)


async def test_a_rejected_ticket_is_not_announced(platform):
    await platform.send_message(REPORT)
    assert "no ticket for it (rejected)" in await platform.reject(reason="Known already")
    assert platform.calls[-1].name == "create_ticket"


async def test_slack_hears_the_severity_that_the_approver_chose(platform):
    await platform.send_message(REPORT)
    await platform.approve(edited_args=ticket(platform) | {"severity": "SEV3"})
    assert "(SEV3)" in platform.calls[-1].arguments["text"]


@pytest.mark.parametrize(("percent", "severity"), [(25, "SEV1"), (24.9, "SEV2"), (1, "SEV3")])
async def test_severity_follows_the_error_rate(platform, percent, severity):
    platform.register_tool("run_script", lambda _: {"percent": percent})
    await platform.send_message(REPORT)
    assert ticket(platform)["severity"] == severity


async def test_a_healthy_service_gets_no_ticket(platform):
    assert "0.2% of requests to login fail, which is normal" in await platform.send_message(
        "LOGIN?"
    )
    assert platform.pending == []


async def test_the_ticket_holds_the_report_and_the_findings(platform):
    await platform.send_message(REPORT)
    for words in (REPORT, "connection pool", "status page", "Freeze deployments"):
        assert words in ticket(platform)["body"]


async def test_the_ticket_follows_the_latest_version_of_the_skill(platform):
    platform.add_skill("system-operations", "Wake the database team.", version=2)
    await platform.send_message(REPORT)
    assert ticket(platform)["body"].endswith("Wake the database team.")


async def test_the_report_is_not_sent_to_the_web(platform):
    await platform.send_message("Checkout fails for customer 4711")
    (search,) = [call for call in platform.calls if call.name == "web_search"]
    assert "4711" not in search.arguments["query"]


@pytest.mark.parametrize("report", ["Something is slow", "Is it search or checkout?"])
async def test_it_asks_when_the_service_is_unclear(platform, report):
    await platform.send_message(report)
    assert platform.pending[0].prompt == "Which service is in trouble?"
    await platform.answer({"selected": ["search"]})
    assert ticket(platform)["title"] == "7% of requests to search fail"


async def test_it_stops_when_no_service_is_chosen(platform):
    await platform.send_message("Something is slow")
    assert "stopped" in await platform.answer({"selected": []})
    assert succeeded(platform) == ["query_database"]


@pytest.mark.parametrize("tool", ["query_database", "run_script"])
async def test_it_does_not_guess_without_data(platform, tool):
    platform.register_tool(tool, down)
    assert (await platform.send_message(REPORT)).startswith("I could not")
    assert platform.pending == []


async def test_a_failed_search_does_not_hold_up_the_ticket(platform):
    platform.register_tool("web_search", down)
    await platform.send_message(REPORT)
    assert "On the web: the search failed" in ticket(platform)["body"]


async def test_it_says_so_when_slack_is_down(platform):
    platform.register_tool("post_to_slack", down)
    await platform.send_message(REPORT)
    assert "could not tell #incidents" in await platform.approve()


async def test_the_incident_is_remembered_in_its_own_session(platform):
    await platform.send_message(REPORT)
    await platform.approve()
    await platform.send_message("And login?")
    assert "checkout" in await platform.send_message("Status?")
    assert "No incident" in await platform.send_message("Status?", session_id="another")


async def test_a_second_incident_is_triaged_afresh(platform):
    await platform.send_message(REPORT)
    await platform.approve()
    await platform.send_message("Now search is failing")
    assert ticket(platform)["severity"] == "SEV2"
