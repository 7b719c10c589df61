from playwright.sync_api import expect

from tests.support.agents import call, echo_results, fail


def test_a_failed_run_is_retried_from_its_page(visit, inspect, admin, user, add_agent, tools, mark):
    add_agent(call("pay", {"amount": 5, "to": mark}), fail("The model is down"), echo_results)
    admin.tool("pay"), admin.grant("pay")
    failed = user.run("Please refund order A-1042.")
    stop = admin.post("/api/stops", {"agentId": "agent"})

    page = visit(user, f"/runs/{failed['id']}")
    page.get_by_role("button", name="Retry").click()
    page.get_by_role("button", name="Retry the run").click()
    expect(page.get_by_role("dialog")).to_contain_text("Retry once it has been lifted.")
    inspect(page, "retry-refused")

    admin.delete(f"/api/stops/{stop['id']}")
    page.get_by_role("button", name="Retry the run").click()
    expect(page.get_by_text("This is a retry.")).to_be_visible()
    expect(page.get_by_text("paid 5", exact=True)).to_be_visible()
    inspect(page, "retry")
    assert len(tools.calls(to=mark)) == 1

    page.get_by_role("link", name="the earlier run").click()
    expect(page.get_by_role("link", name="a retry")).to_be_visible()
    expect(page.get_by_role("button", name="Retry")).to_have_count(0)
