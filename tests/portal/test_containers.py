from playwright.sync_api import expect

from tests.portal.test_inbox import MARKUP, press
from tests.releases.pipeline.test_containers import deploy, engine, push, serve

__all__ = ["engine", "push", "serve"]


def test_a_container_shows_its_output_and_is_stopped_and_started(
    visit, inspect, admin, engine, push
):
    deploy(admin, image := push("Hi"), env={"MODE": "brief"})
    engine.of(image)[0].print(MARKUP, stream=2)
    page = visit(admin, "/admin/agents/agent")
    containers = page.get_by_role("region", name="Containers")
    expect(containers).to_contain_text(MARKUP)
    inspect(page, "containers")
    press(page, "Edit")
    expect(page.get_by_label("Image")).to_be_visible()
    press(page, "Cancel")

    press(page, "Stop version 2")
    press(page, "Stop")
    expect(containers).to_contain_text("exited")
    press(page, "Start version 2")
    expect(containers).to_contain_text("running")
