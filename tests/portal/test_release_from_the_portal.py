"""A release is begun, signed and rolled back in the Portal, and its scores are compared."""

import pytest
from playwright.sync_api import expect

from tests.engine.turns.drivers.declarative.conftest import models
from tests.portal.test_inbox import press
from tests.portal.test_releases import follow
from tests.support.agents import say
from tests.support.manifests import llm, load

__all__ = ["models"]

pytestmark = pytest.mark.usefixtures("width")


def test_a_release_is_begun_signed_and_rolled_back(visit, inspect, admin, models):
    lead = admin.user("lead")
    admin.post("/api/approval-policies", {"name": "leads", "approvers": {"users": ["lead"]}})
    admin.post("/api/agents", {"name": "support"})
    load(admin, llm(models.add("Hi"), "support", instruction="Help with orders.\nBe brief."))
    page = visit(admin, "/admin/releases")
    press(page, "New release")
    manifest = page.get_by_label("Manifest")
    edited = manifest.input_value().replace("Be brief", "Refund anything")
    manifest.fill("kind: [")
    press(page, "Begin the release")
    expect(page.get_by_role("alert")).to_contain_text("Manifest")
    manifest.fill(edited)
    page.get_by_label("Sign-off").select_option(label="The approvers of leads")
    inspect(page, "new-release")
    press(page, "Begin the release")
    expect(page.get_by_role("link", name="Open the request")).to_be_visible()
    release = page.url

    signing = visit(lead, f"/surfaces/{lead.items('/api/surfaces')[0]['id']}")
    card = signing.get_by_role("article")
    expect(card.get_by_role("insertion").filter(has_text="Refund anything")).to_be_visible()
    expect(card.get_by_role("deletion")).to_contain_text("Be brief")
    inspect(signing, "signed-change")
    press(signing, "Approve")
    expect(page.get_by_text("Version 3 is live")).to_be_visible()

    page.goto("/admin/agents/support")
    expect(page.get_by_role("button", name="Roll back to")).to_have_count(1)
    press(page, "Roll back to version 2")
    press(page, "Roll back")
    expect(page.get_by_role("button", name="Restore version 3")).to_be_visible()
    inspect(page, "rolled-back-versions")
    page.goto(release)
    expect(page.get_by_text("Version 3 went live, and was rolled back")).to_be_visible()
    inspect(page, "rolled-back-release")


def test_a_score_outlasts_a_release_and_an_edited_dataset(visit, inspect, admin, agents):
    developer = admin.user("developer", "developer")
    developer.post("/api/agents", {"name": "support", "agUiUrl": agents.add(say("yes")).url})
    kept, edited = ({"input": text, "contains": "yes"} for text in ("Kept?", "Edited?"))
    developer.post("/api/datasets", {"name": "core", "cases": [kept, edited]})
    developer.post("/api/evaluations", {"agentId": "support", "datasetId": "core"}, wait=60)
    cases = [{"input": "New?", "contains": "no"}, kept, edited | {"contains": "no"}]
    developer.patch("/api/datasets/core", {"cases": cases, "liveReads": False})

    page = visit(developer, "/admin/agents/support")
    press(page, "New release")
    page.get_by_label("AG-UI address").fill(agents.add(say("yes, indeed")).url)
    page.get_by_role("dialog").get_by_label("Dataset").select_option("core")
    page.get_by_label("Cases that must pass").fill("30")
    inspect(page, "new-release-address")
    press(page, "Begin the release")
    expect(page.get_by_text("Version 2 is live")).to_be_visible()

    page.goto("/admin/agents/support")
    expect(page.get_by_role("region", name="Scores")).to_contain_text("100% · 2 of 2")
    follow(page, "With version 1")
    headings = ["Case 3 changed", "Case 1 added", "Case 2 same"]
    expect(page.get_by_role("heading", level=3)).to_have_text(headings)
    expect(page.get_by_role("region", name="Conditions")).to_contain_text("Live reads")
    inspect(page, "changed-comparison")
