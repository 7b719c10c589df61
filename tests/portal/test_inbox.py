import re

import pytest
from playwright.sync_api import expect

from orchestrator.engine.surfaces import a2ui
from orchestrator.engine.surfaces.a2ui.components import component, surface
from tests.infra.clients.mcp.asking_server import AskingServer, question
from tests.support.agents import await_approval, call, echo_results, interrupts, say
from tests.support.tool_server import PNG

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
OVER_100 = """@approval("finance")
forbid (principal, action == Action::"refund", resource)
when { context.args.amount.greaterThan(decimal("100.0")) };"""
REFUND = {
    "type": "object",
    "properties": {
        "amount": {"type": "number", "maximum": 1000, "description": "At most 1000."},
        "to": {"type": "string"},
        "account": {"type": "integer"},
        "currency": {"enum": ["EUR", "USD"]},
        "items": {"type": "array"},
        "note": {"type": "string"},
        "notify": {"type": "boolean"},
    },
    "required": ["amount", "to"],
}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def link(surface):
    return f"/surfaces/{surface['id']}"


@pytest.fixture
def finance(admin):
    """Two people, who must both agree to a refund over 100."""
    rules = {"approvers": {"groups": ["finance"]}, "quorum": 2, "allowEdit": True}
    admin.post("/api/approval-policies", {"name": "finance", "expiresInSeconds": 7200, **rules})
    about = "Returns money to a customer's account."
    admin.tool("refund", mcpEndpoint="mcp://tools/pay", inputSchema=REFUND, description=about)
    admin.policy(OVER_100, "large-refunds")
    return [admin.user(f"finance-{number}", groups=["finance"]) for number in (1, 2)]


def test_two_people_make_a_quorum_on_an_edited_call(
    visit, inspect, admin, user, finance, add_agent, tools, mark
):
    asked = {"amount": 480.5, "to": mark, "account": 2**53 + 1, "currency": "EUR", "note": "Torn"}
    add_agent(call("refund", asked), echo_results, name="support")
    admin.grant("refund", "support")
    first = visit(finance[0], "/inbox")
    expect(first.get_by_text("Nothing waits for you")).to_be_visible()
    inspect(first, "inbox-empty")

    run = user.run(agent="support")
    first.get_by_role("link", name="Approve refund").click()
    card = first.get_by_role("article")
    for fact in ("requester", "support", "9007199254740993", "large-refunds", "0 of 2", "2 h left"):
        expect(card).to_contain_text(fact)
    inspect(first, "approval")
    second = visit(finance[1], link(*user.pending(run)))
    press(second, "Approve")
    expect(second.get_by_text("Your vote is counted")).to_be_visible()
    expect(card).to_contain_text("1 of 2")

    press(first, "Edit")
    first.get_by_role("textbox", name="amount").fill("1,200")
    expect(first.get_by_text("Write 1200 or 1.200")).to_be_visible()
    expect(first.get_by_role("button", name="Approve with changes")).to_be_disabled()
    first.get_by_role("textbox", name="amount").fill("1200")
    press(first, "Approve with changes")
    expect(first.get_by_role("dialog").get_by_role("alert")).to_contain_text("The edit is refused")
    first.get_by_role("textbox", name="amount").fill("200")
    first.get_by_role("textbox", name="note").fill("To\u200brn")
    expect(first.get_by_role("textbox", name="note")).to_have_accessible_description(
        re.compile(r"To ?U\+200B")
    )
    first.get_by_role("textbox", name="note").fill("")
    first.get_by_label("notify").select_option("true")
    expect(first.get_by_label("Your changes")).to_contain_text("was 480.5 now 200")
    expect(first.get_by_role("alert")).to_have_count(0)
    inspect(first, "edit")
    press(first, "Approve with changes")

    expect(second.get_by_text("Settled by someone else: finance-1 changed")).to_be_visible()
    second.get_by_role("link", name="Open the new request").click()
    expect(second.get_by_role("article")).to_contain_text("was 480.5 now 200")
    inspect(second, "edited")
    assert tools.calls(to=mark) == []
    second.get_by_role("button", name="Approve").press("Enter")

    expect(second.get_by_text("You and finance-1 approved this")).to_be_visible()
    assert user.ended(run)["output"].endswith("paid 200")
    (sent,) = tools.calls(to=mark)
    del asked["note"]
    assert sent["arguments"] == asked | {"amount": 200, "notify": True}


def test_an_approver_is_told_that_a_request_is_older_than_their_account(
    visit, inspect, admin, user, finance, add_agent, mark
):
    add_agent(call("refund", {"amount": 480, "to": mark}), echo_results)
    admin.grant("refund")
    (waiting,) = user.pending(user.run())
    newcomer, auditor = admin.user("finance-3", groups=["finance"]), admin.user("audit", "auditor")

    page = visit(newcomer, link(waiting))

    expect(page.get_by_text("Your account is newer than this request")).to_be_visible()
    expect(page.get_by_role("article").get_by_role("button")).to_have_count(0)
    inspect(page, "too-new")
    for other in (auditor, finance[0], user):
        assert not other.get(f"/api{link(waiting)}/briefing")["accountIsTooNew"]


def test_a_call_is_shown_as_text_and_rejected_with_a_reason(visit, inspect, admin, user, add_agent):
    hostile = {"text": f"{MARKUP} pay\u202e001", "<i>key\u200b": [{"deep": "a\u2066" + "b" * 200}]}
    add_agent(call("_b_echo__b_", hostile), echo_results)
    tool = admin.tool("<b>echo</b>", mcpEndpoint="mcp://tools/echo", description=MARKUP)
    admin.grant(tool["id"], requireApproval=True)
    (waiting,) = user.pending(run := user.run())
    page, onlooker = (
        visit(user, link(waiting)),
        visit(admin.user("audit", "auditor"), link(waiting)),
    )

    for text in (f"{MARKUP} payU+202E001", "<i>keyU+200B", "aU+2066b"):
        expect(page.get_by_role("article")).to_contain_text(text)
    expect(page.locator("main").locator("img, b, i")).to_have_count(0)
    inspect(page, "hostile")
    expect(onlooker.get_by_text("It is not yours to answer")).to_be_visible()
    expect(onlooker.get_by_role("article").get_by_role("button")).to_have_count(0)
    page.get_by_label("Reason").fill(MARKUP)
    press(page, "Reject")

    expect(onlooker.get_by_text("Settled by someone else: requester rejected")).to_be_visible()
    expect(onlooker.locator("q")).to_have_text(MARKUP)
    assert f"Reason: {MARKUP}" in user.ended(run)["output"]
    page.goto("/surfaces/gone")
    expect(page.get_by_role("alert")).to_contain_text("does not exist, or is not for you")


def test_an_approval_stands_and_an_unknown_outcome_is_judged(
    visit, inspect, admin, user, add_agent, tools, mark
):
    rules = {"name": "ops", "approvers": {"users": ["admin"]}, "allowStanding": True}
    admin.post("/api/approval-policies", rules)
    add_agent(call("hold", {"key": mark}), echo_results)
    admin.tool("hold", category="write", timeoutSeconds=0.5)
    admin.grant("hold", approvalPolicy="ops")
    page = visit(admin, link(*admin.pending(run := user.run())))

    page.get_by_label("for the rest of the session").check()
    press(page, "Approve")
    page.get_by_role("link", name="Did hold take effect?").click()
    expect(page.get_by_role("article")).to_contain_text("no result came back")
    inspect(page, "unknown-outcome")
    press(page, "It succeeded")

    assert "admin confirmed that hold succeeded" in user.ended(run)["output"]
    tools.release(mark)
    page.get_by_role("link", name="Standing").click()
    expect(page.get_by_role("table")).to_contain_text("hold")
    inspect(page, "standing")
    press(page, "Revoke")
    expect(page.get_by_text("No approval stands")).to_be_visible()


def test_each_standard_surface_is_answered(visit, inspect, user, add_agent):
    fields = {
        "seats": {"type": "integer", "title": "Seats", "description": "At most nine."},
        "day": {"type": "string", "format": "date", "title": "Day"},
        "class": {"enum": ["First", "Second"], "title": "Class"},
        "flexible": {"type": "boolean", "title": "Flexible"},
    }
    schemas = {
        "Book the trip?": {"type": "boolean"},
        "Which city?": {"enum": ["Oslo", "Lima\u200b"]},
        f"Any wishes? {MARKUP}": {"type": "string"},
        "Tell me more.": {"type": "object", "properties": fields, "required": ["seats"]},
    }
    asks = [
        {"id": str(n), "reason": "input_required", "message": message, "responseSchema": schema}
        for n, (message, schema) in enumerate(schemas.items())
    ]
    agent = add_agent(interrupts(*asks), say("Booked"), name="travel")
    run = user.run(agent="travel")
    page = visit(user, "/inbox")
    card = page.get_by_role("article")
    expect(page.get_by_role("link", name="Inbox 4")).to_be_visible()
    inspect(page, "inbox")

    def answer_and_go_on(button):
        press(page, button)
        expect(card).to_contain_text("You answered this")
        page.get_by_role("link", name="Next request").click()

    page.get_by_role("link", name="Book the trip?").click()
    answer_and_go_on("Approve")
    card.get_by_label("Lima⟨U+200B⟩").check()
    answer_and_go_on("Submit")
    expect(card).to_contain_text(MARKUP)
    card.get_by_label("Answer").fill("A window")
    answer_and_go_on("Submit")
    press(page, "Submit")
    expect(card.get_by_role("alert")).to_contain_text("seats")
    card.get_by_label("Seats").fill("2")
    card.get_by_label("Day").fill("2030-05-17")
    card.get_by_label("Second").check()
    card.get_by_label("Flexible").check()
    inspect(page, "form")
    press(page, "Submit")

    assert user.ended(run)["output"] == "Booked"
    assert [entry["payload"] for entry in agent.requests[-1]["resume"]] == [
        True,
        "Lima\u200b",
        "A window",
        {"seats": 2, "day": "2030-05-17", "class": "Second", "flexible": True},
    ]


def test_an_agents_drawing_stays_in_its_frame_and_reaches_no_other_host(
    visit, inspect, user, add_agent, agents
):
    remote = f"{agents.url}/seen"
    unasked = {"call": "openUrl", "args": {"url": remote}, "returnType": "void"}
    body = [
        component("title", "Text", text="Allow agent to call refund?", variant="h1"),
        component("text", "Text", text=f"**Safe** {MARKUP} ![x]({remote}) a&#8238;b"),
        component("far", "Image", url=remote, description="A chart"),
        component("near", "Image", url=f"data:image/png;base64,{PNG}", description="A dot"),
        component("film", "Video", url=remote),
        component("sound", "AudioPlayer", url="javascript:alert(1)"),
        component("icon", "Icon", name="lock"),
        component("line", "Divider"),
        component("level", "Slider", label="Level", max=10, value={"path": "/level"}),
        component("tabs", "Tabs", tabs=[{"title": "Terms", "child": "modal"}]),
    ]
    envelopes = surface("own", body, [("Approve", {"level": {"path": "/level"}})], {"level": 3})
    envelopes[1]["updateComponents"]["components"] += [
        component("modal", "Modal", trigger="more", content="small-print"),
        component("more", "Button", child="more-label", action={"functionCall": unasked}),
        component("more-label", "Text", text="More"),
        component("small-print", "Text", text="Small print"),
    ]
    add_agent(await_approval(*a2ui.normalise(envelopes)), say("Done"))
    page = visit(user, link(*user.pending(run := user.run())))
    card = page.get_by_role("article")

    expect(card.get_by_role("group")).to_contain_text(f"Safe {MARKUP} aU+202Eb")
    expect(card.locator("header")).to_contain_text("Question from the agent agent")
    expect(card.get_by_role("link", name="Open the image")).to_have_attribute("href", remote)
    expect(card.locator("img")).to_have_attribute("alt", "A dot")
    expect(card.get_by_text("The audio has no web address")).to_be_visible()
    press(page, "More")
    expect(card.get_by_text("Small print")).to_be_visible()
    expect(card.get_by_role("link", name="Open the page")).to_be_visible()
    assert len(page.context.pages) == 1
    inspect(page, "drawing")
    card.get_by_label("Level").press("ArrowRight")
    press(page, "Approve")

    assert re.search(r"level\W+4", user.messages(user.ended(run), "user")[-1]["content"], re.I)


def test_a_costly_drawing_leaves_the_page_usable(visit, user, add_agent):
    def nested(depth):
        rows = [{"componentId": f"level-{n + 1}", "path": "/rows"} for n in range(depth)]
        levels = [component(f"level-{n}", "Column", children=each) for n, each in enumerate(rows)]
        return [*levels, component(f"level-{depth}", "Text", text="Leaf")]

    def open_drawing(name, body, parts):
        data = {"rows": list(range(10)), "code": "a" * 60 + "!"}
        envelopes = surface(name, [*body, parts[0]], [("Send", {})], data)
        envelopes[1]["updateComponents"]["components"] += parts[1:]
        add_agent(await_approval(*a2ui.normalise(envelopes)), name=name)
        return visit(user, link(*user.pending(user.run(agent=name))))

    matches = {"call": "regex", "args": {"value": {"path": "/code"}, "pattern": "^(a+)+$"}}
    checks = [{"condition": matches, "message": "Only the letter a"}]
    code = component("code", "TextField", label="Code", value={"path": "/code"}, checks=checks)
    page = open_drawing("backtracking", [code], nested(2))
    expect(page.get_by_text("Leaf")).to_have_count(100)
    expect(page.get_by_text("Only the letter a")).to_be_visible()
    page.get_by_label("Code").fill("aaa")
    expect(page.get_by_text("Only the letter a")).to_have_count(0)

    expect(open_drawing("vast", [], nested(9)).get_by_text("too large to draw")).to_be_visible()


def test_a_tools_question_is_marked_as_the_tools(visit, admin, user, add_agent, tmp_path, mark):
    with AskingServer(tmp_path / "log") as server:
        admin.post("/api/mcp-servers", {"name": "asking", "url": server.url})
        add_agent(call("book", {"rounds": [{"a": question()}], "mark": mark}), echo_results)
        admin.tool("book", "asking")
        admin.grant("book")
        page = visit(user, link(*user.pending(run := user.run())))

        expect(page.get_by_text("Question from the tool book")).to_be_visible()
        page.get_by_label("seats").fill("2")
        press(page, "Submit")

        assert re.search(r'"seats": ?2', user.ended(run)["output"])
