from tests.support.agents import event, say
from tests.support.agui_client import by_hand, said


def test_a_pages_context_and_an_agents_activities_are_erased(admin, user, add_agent, tables, mark):
    shown = event("ACTIVITY_SNAPSHOT", messageId="a", activityType="plan", content={"step": mark})
    add_agent([shown, say("Done")])
    by_hand(user, said("Go"), context=[{"description": "Page", "value": mark}])
    assert tables.holding(mark) == {"turns", "run_events"}

    admin.delete("/api/users/requester/content")

    assert tables.holding(mark) == set()
