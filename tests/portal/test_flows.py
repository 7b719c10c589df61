from base64 import b64encode

from playwright.sync_api import expect
from starlette.responses import JSONResponse

from tests.engine.turns.drivers.declarative.conftest import models
from tests.portal.test_chat import write
from tests.portal.test_files import png
from tests.portal.test_inbox import press
from tests.support.manifests import flow, llm, load, tool
from tests.support.media_server import media_server
from tests.support.model_server import calls

__all__ = ["models"]


def test_a_flow_with_branches_a_phase_and_an_approval(visit, inspect, admin, models):
    admin.tool("echo")
    branches = [
        llm(models.add("The parcel arrived broken."), "carrier"),
        llm(models.add("The customer has paid."), "billing"),
        tool("echo", text="A-1042"),
    ]
    research = flow("parallel", *branches, id="both")
    assess = llm(models.add('{"amount": 480}'), "assess", outputSchema={"amount": "number"})
    steps = [
        flow("sequential", research, assess, id="study", phase={"label": "Research"}),
        {"id": "sign-off", "kind": "approval", "prompt": 'Refund {{amount}} for "A-1042"?'},
        llm(models.add("Your refund is on its way."), "answer"),
    ]
    load(admin, flow("sequential", *steps, id="refund"))
    page = visit(admin, "/chat/new/refund")
    write(page, "Order A-1042 arrived broken.")
    card = page.get_by_role("article")
    expect(card).to_contain_text('Refund 480 for "A-1042"?')
    for shown in ("The parcel arrived broken.", "The customer has paid.", "End of Research"):
        expect(page.get_by_role("log")).to_contain_text(shown)
    inbox = visit(admin, "/inbox")
    inbox.get_by_role("link", name='Refund 480 for "A-1042"?').click()
    expect(inbox.get_by_role("definition").first).to_have_text("480")
    inspect(inbox, "flow-approval")
    press(inbox, "Approve")
    expect(page.get_by_role("log")).to_contain_text("Your refund is on its way.")
    page.get_by_role("link", name="View run").click()
    names = [
        "refund",
        "study",
        "both",
        "carrier",
        "billing",
        "echo",
        "assess",
        "sign-off",
        "answer",
    ]
    expect(page.get_by_role("list", name="Timeline").get_by_role("strong")).to_have_text(names)


def test_the_chat_and_the_run_name_the_agent_that_took_over(visit, inspect, admin, models):
    triage = llm(models.add(calls("transfer_to_billing")), "triage", handoffs=["billing"])
    load(admin, triage, llm(models.add("Which invoice was it?"), "billing"))
    page = visit(admin, "/chat/new/triage")
    write(page, "I paid twice.")
    for shown in ("Handoff to billing", "Which invoice was it?", "Answered by billing"):
        expect(page.get_by_role("log")).to_contain_text(shown)
    inspect(page, "handoff")
    page.get_by_role("link", name="View run").click()
    expect(page.get_by_role("main")).to_contain_text("handed to billing")


def test_the_chat_and_the_run_show_the_images_that_an_agent_made(visit, inspect, admin):
    answer = {"created": 1, "data": [{"b64_json": b64encode(png(400, 200)).decode()}] * 2}
    with media_server() as provider:
        model = provider.add("gpt-image-1.5", JSONResponse(answer))
        load(admin, {"id": "poster", "kind": "image", "model": model.spec, "settings": {"n": 2}})
        page = visit(admin, "/chat/new/poster")
        write(page, "Lisbon at dusk")
        for name in ("poster-1.png", "poster-2.png"):
            expect(page.get_by_role("img", name=name)).to_have_js_property("naturalWidth", 400)
    expect(page.get_by_role("log")).not_to_contain_text("artifactId")
    inspect(page, "chat-images")
    page.get_by_role("link", name="View run").click()
    expect(page.get_by_role("heading", name="Files of the reply")).to_be_visible()
    expect(page.get_by_role("img", name="poster-1.png")).to_have_js_property("naturalWidth", 400)
