from playwright.sync_api import expect

from orchestrator.engine.surfaces.a2ui import MEDIA_TYPE
from orchestrator.engine.surfaces.a2ui.components import surface, text
from tests.support import a2a_agents as a2a
from tests.support.agents import Gate, call, calls, echo_results, event, fail, say, truncated
from tests.support.processes import Program
from tests.support.stack import connected

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
REPLY = """The refund is **on its way**. See [the terms](https://shop.invalid/terms).

| Order | Item | Amount |
|---|---|--:|
| 1042 | Wool jumper | €480 |

- [x] Refund sent
- [ ] Parcel returned, with `RMA-7`
"""


def write(page, message):
    page.get_by_role("textbox", name="Message").fill(message)
    page.get_by_role("textbox", name="Message").press("Enter")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_a_chat_leads_through_an_approval_to_its_answer(
    visit, inspect, admin, user, add_agent, agents, tools, mark
):
    hostile = f"{MARKUP} ![chart]({agents.url}/seen) [press](javascript:alert(1))"
    agent = add_agent(
        [say("I will refund it."), calls(("pay", {"amount": 480, "to": mark}), ("wipe", {}))],
        say(REPLY),
        say(hostile),
        fail("The model is out of credit."),
        name="support",
        description="Answers questions about orders, and refunds them.",
        config={"suggestedPrompts": ["Refund order 1042", "Where is my parcel?", 7]},
    )
    add_agent(say("Hello"), name="analyst", config={"capabilities": ["market-research"]})
    admin.post("/api/agents", {"name": "calls-in"})
    admin.tool("pay")
    admin.tool("wipe", mcpEndpoint="mcp://tools/echo")
    admin.grant("pay", "support", requireApproval=True)
    page = visit(user, "/chat/new/analyst")
    log = page.get_by_role("log")
    press(page, "Help me with: market research")
    expect(log).to_contain_text("Hello")
    page.get_by_role("link", name="All agents").click()
    expect(page.get_by_text("Answers questions about orders")).to_be_visible()
    expect(page.get_by_role("link", name="calls-in")).to_have_count(0)
    inspect(page, "agents")

    page.get_by_role("link", name="support").click()
    expect(page.get_by_label("Suggestions").get_by_role("button")).to_have_count(2)
    inspect(page, "opening")
    press(page, "Refund order 1042")
    expect(log.get_by_role("article")).to_contain_text("Approval request")
    assert "Waiting for an answer" in log.inner_text()
    expect(log.locator("summary", has_text="wipe")).to_contain_text("denied")
    inspect(page, "approval")
    assert tools.calls(to=mark) == []
    press(page, "Approve")
    expect(log.get_by_role("cell", name="Wool jumper")).to_be_visible()
    log.locator("summary", has_text="succeeded").click()
    expect(log.get_by_text("paid 480")).to_be_visible()
    inspect(page, "answer")
    assert len(tools.calls(to=mark)) == 1

    write(page, MARKUP)
    expect(log.get_by_role("link", name="Image: chart")).to_be_visible()
    expect(log.get_by_text(MARKUP)).to_have_count(2)
    expect(page.locator("main").locator("img, b, [href^=javascript]")).to_have_count(0)
    assert agent.requests[-1]["messages"][0]["content"] == "Refund order 1042"
    write(page, "And now?")
    expect(log.get_by_role("alert")).to_contain_text("out of credit")
    inspect(page, "failed")

    past = page.get_by_label("Your conversations").get_by_role("link")
    expect(past).to_contain_text(["Refund order 1042", "Help me with: market research"])
    onlooker = visit(admin, page.url.removeprefix(user.url))
    expect(onlooker.get_by_text("You can only read it")).to_be_visible()
    expect(onlooker.get_by_label("Your conversations")).to_contain_text("None yet")
    past.last.click()
    expect(log).to_contain_text("Hello")
    expect(log).not_to_contain_text("refund")


def test_a_reload_during_a_stream_loses_nothing_and_stop_keeps_what_was_read(
    visit, user, add_agent
):
    breaks, goes_on, never = Gate(), Gate(), Gate()
    false_start = event("TEXT_MESSAGE_START", messageId="first", role="assistant")
    words = event("TEXT_MESSAGE_CONTENT", messageId="first", delta="A false start")
    agent = add_agent(
        truncated(false_start, words, breaks),
        say("One, ", "two, ", goes_on, "three."),
        say("Four, ", never, "five."),
    )
    page = visit(user, "/chat/new/agent")
    field, replies = page.get_by_role("textbox", name="Message"), page.locator(".markdown")
    write(page, "Count")
    expect(replies).to_have_text(["A false start"])
    breaks.open()
    expect(replies).to_have_text(["One, two,"])
    field.fill("Go on")

    page.reload()
    expect(replies).to_have_text(["One, two,"])
    expect(field).to_have_value("Go on")
    field.press("Enter")
    expect(page.get_by_text("Queued behind")).to_be_visible()
    goes_on.open()
    expect(replies).to_have_text(["One, two, three.", "Four,"])
    press(page, "Stop")
    never.wait_abandoned()

    page.reload()
    expect(page.get_by_text("Stopped")).to_be_visible()
    expect(replies).to_have_text(["One, two, three.", "Four,"])
    expect(field).to_have_value("")
    assert len(agent.requests) == 3


def test_a_message_whose_receipt_was_lost_is_not_run_twice(visit, user, add_agent):
    add_agent([say(">" * 5000 + " Too deep to parse"), say("Done")])
    page = visit(user, "/chat/new/agent")
    page.route("**/api/runs", lambda route: (route.fetch(), route.abort()), times=1)
    write(page, "Pay")
    expect(page.get_by_role("alert")).to_contain_text("not answering")

    page.reload()
    press(page, "Send")

    expect(page.get_by_role("log")).to_contain_text("Done")
    expect(page.get_by_role("log")).to_contain_text(">> Too deep to parse")
    assert len(user.items("/api/runs")) == 1


def test_a_delegates_question_is_answered_in_place_on_the_drawing_that_was_pressed(
    visit, inspect, admin, user, add_agent, request
):
    drawings = [
        envelope
        for id in ("flight", "hotel")
        for envelope in surface(id, [text("about", id)], [(f"Book the {id}", {"yes": True})], {})
    ]
    parts = {"data": drawings, "mediaType": MEDIA_TYPE}
    remote = a2a.RemoteAgent(a2a.ask("Which first?", parts), a2a.done("Booked")).start()
    request.addfinalizer(remote.stop)
    admin.post("/api/agents", {"name": "travel", "a2aUrl": remote.url})
    add_agent(call("invoke_agent", {"agentId": "travel", "message": "Book"}), echo_results)
    admin.post("/api/agents/agent/delegates", {"agentId": "travel"})
    page = visit(user, "/chat/new/agent")
    write(page, "Plan my trip")
    expect(page.get_by_role("button", name="Book the flight")).to_be_visible()
    inspect(page, "question")

    press(page, "Book the hotel")

    expect(page.locator(".markdown")).to_contain_text("Booked")
    expect(page.locator("summary", has_text="Asked travel")).to_contain_text("succeeded")
    assert remote.turns[-1].message["parts"][1]["data"]["action"]["surfaceId"] == "hotel"


def test_an_open_page_goes_on_after_the_server_is_killed(visit, agents, tools, mark, tmp_path):
    agent = agents.add([say("Paying."), call("pay", {"amount": 5, "to": mark})], echo_results)
    with Program("serve", "--data-dir", tmp_path) as serve:
        with connected(serve.url, serve.token) as admin:
            admin.post("/api/mcp-servers", {"name": "tools", "url": tools.url})
            admin.post("/api/agents", {"name": "agent", "agUiUrl": agent.url})
            admin.tool("pay")
            admin.grant("pay", requireApproval=True)
            page = visit(admin, "/chat/new/agent")
        write(page, "Pay")
        expect(page.get_by_role("button", name="Approve")).to_be_visible()

        serve.kill()
        expect(page.get_by_role("alert").last).to_contain_text("not answering")
        serve.start()
        expect(page.get_by_role("alert")).to_have_count(0)
        press(page, "Approve")

        expect(page.locator(".markdown")).to_have_text(["Paying.", "paid 5"])
        assert len(tools.calls(to=mark)) == 1
