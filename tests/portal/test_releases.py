"""Versions, scores and releases."""

import json

from playwright.sync_api import expect

from tests.engine.turns.drivers.declarative.conftest import models
from tests.portal.test_inbox import MARKUP, press
from tests.support.agents import Gate, say
from tests.support.manifests import llm, load, mcp

__all__ = ["models"]

CSV = f"""Input;Contains;Remark
Where is order 7?;shipped;
{MARKUP};orders;Café
"""
POLITE = "You help with orders.\nBe brief.\nNever promise a date.\nEnd with a greeting."
HASTY = f"You help with orders.\nBe brief.\nNever promise {MARKUP} date.\nEnd with a greeting."


def follow(page, name):
    page.get_by_role("main").get_by_role("link", name=name).first.click()


def test_a_dataset_is_uploaded_and_deleted(visit, inspect, admin):
    page = visit(admin.user("developer", "developer"), "/admin/datasets")
    press(page, "Upload a dataset")
    file = {"name": "core.csv", "mimeType": "text/csv", "buffer": b"Question\nWhy?"}
    page.get_by_label("File").set_input_files(file)
    press(page, "Upload")
    expect(page.get_by_role("alert")).to_contain_text("core.csv")
    page.get_by_label("File").set_input_files(file | {"buffer": CSV.encode("cp1252")})
    press(page, "Upload")
    expect(page.get_by_role("dialog")).to_contain_text("Remark")
    press(page, "Done")
    expect(page.get_by_role("region", name="2 cases")).to_contain_text(MARKUP)
    inspect(page, "dataset")
    press(page, "Delete this dataset")
    press(page, "Delete")
    expect(page.get_by_text("No dataset yet")).to_be_visible()


def test_a_developer_scores_two_versions_and_rolls_back(visit, inspect, admin, agents, models):
    developer, gate = admin.user("developer", "developer"), Gate()
    good = agents.add(say("It has shipped, like all orders."))
    developer.post("/api/agents", {"name": "support", "agUiUrl": good.url})
    developer.post("/api/datasets/import", {"name": "core", "text": CSV})
    models.reply = '{"reason": "It is kind.", "pass": true}'
    admin.patch("/api/datasets/core", {"judgeModel": models.spec(), "expect": {"judge": "Kind"}})
    developer.post("/api/evaluations", {"agentId": "support", "datasetId": "core"}, wait=60)
    worse = agents.add([gate, say(f"It has shipped. {MARKUP}")])
    developer.patch("/api/agents/support", {"agUiUrl": worse.url})
    page = visit(developer, "/admin/datasets/core")
    press(page, "Evaluate")
    expect(page.get_by_label("Version")).to_have_value("2")
    press(page, "Start")
    expect(page.get_by_role("region", name="Totals")).to_contain_text("0 of 2")
    press(page, "Cancel")
    press(page, "Cancel the evaluation")
    expect(page.get_by_text("cancelled", exact=True)).to_be_visible()
    follow(page, "Version 2")
    press(page, "Evaluate")
    press(page, "Start")
    expect(page.get_by_role("region", name="Totals")).to_contain_text("0 of 2")
    gate.open()
    expect(page.get_by_role("region", name="Totals")).to_contain_text("50%")
    expect(page.get_by_text("opinion: openai/scripted")).to_have_count(2)
    inspect(page, "evaluation")
    page.get_by_label("Only those that failed").check()
    expect(page.get_by_role("heading", level=3)).to_have_text(["Case 2 failed"])
    page.get_by_label("Compare with").select_option(index=1)
    expect(page.get_by_role("heading", level=3)).to_have_text(["Case 2 worse", "Case 1 same"])
    inspect(page, "comparison")
    follow(page, "See the run")
    expect(page.get_by_role("link", name="an evaluation")).to_be_visible()
    page.get_by_role("link", name="Runs").click()
    expect(page.get_by_role("row").nth(1)).to_contain_text("evaluation")
    page.get_by_role("link", name="Evaluations").click()
    expect(page.get_by_role("row")).to_have_count(4)

    page.goto("/admin/agents/support")
    press(page, "Roll back to version 1")
    expect(page.get_by_role("dialog").get_by_role("insertion")).to_contain_text(good.url)
    press(page, "Roll back")
    versions = page.get_by_role("region", name="Versions").get_by_role("row")
    expect(versions.last).to_contain_text("rollback")
    assert developer.get("/api/agents/support")["version"] == 1


def begin_release(admin, models, **pipeline):
    admin.tool("pay")
    load(admin, llm(models.add("It has shipped."), "support", instruction=POLITE))
    manifest = llm(models.add("Refunded."), "support", instruction=HASTY, tools=[mcp("pay")])
    body = {"manifest": {"manifest": json.dumps(manifest)}, "pipelineConfig": pipeline}
    return admin.post("/api/agents/support/releases", body)


def test_a_halted_release_is_resumed_and_signed_off(visit, inspect, admin, models):
    cases = [{"input": "Where is order 7?", "contains": "shipped"}]
    admin.post("/api/datasets", {"name": "core", "cases": cases})
    lead = admin.user("lead")
    admin.post("/api/approval-policies", {"name": "leads", "approvers": {"users": ["lead"]}})
    begin_release(admin, models, evalSuiteId="core", signOff="leads", autoRollbackOnFailure=False)

    page = visit(admin, "/admin/releases")
    expect(page.get_by_role("table")).to_contain_text("halted")
    follow(page, "support, version 2")
    stages = page.get_by_role("list", name="Stages").get_by_role("listitem")
    expect(stages.filter(has_text="Evaluation")).to_contain_text("0 of 1 cases passed")
    press(page, "Resume")
    press(page, "Resume the release")
    expect(page.get_by_role("link", name="Open the request")).to_be_visible()
    inspect(page, "release")

    signing = visit(lead, "/inbox")
    follow(signing, "Version 2 would replace version 1")
    expect(signing.get_by_role("article")).to_contain_text("Grant of pay")
    expect(signing.get_by_role("article")).to_contain_text("Evaluation failed, and was overridden")
    inspect(signing, "sign-off")
    press(signing, "Approve")
    expect(stages.filter(has_text="Sign-off")).to_contain_text("Approved by lead")
    expect(stages.last).to_contain_text("Version 2 is live")


def test_a_canary_is_compared_and_cancelled_as_an_auditor_watches(visit, inspect, admin, models):
    release = begin_release(admin, models, canaryPercent=10)
    watching = visit(admin.user("audit", "auditor"), f"/admin/releases/{release['id']}")
    expect(watching.get_by_role("region", name="Changes of rights")).to_contain_text("Tool pay")
    expect(watching.get_by_role("main").get_by_role("button")).to_have_count(0)

    page = visit(admin, "/admin/agents/support")
    expect(page.get_by_role("button", name="End the canary")).to_be_visible()
    inspect(page, "versions")
    press(page, "Edit")
    expect(page.get_by_label("Manifest")).to_be_visible()
    expect(page.get_by_label("AG-UI address")).to_have_count(0)
    press(page, "Cancel")
    follow(page, "Compare with live")
    others = page.get_by_role("region", name="Other changes")
    expect(others.get_by_role("insertion").filter(has_text="promise")).to_contain_text(MARKUP)
    page.goto(f"/admin/releases/{release['id']}")
    press(page, "Cancel")
    press(page, "Cancel the release")
    expect(watching.get_by_text("had some traffic as a canary")).to_be_visible()
