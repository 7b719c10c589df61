"""What CrewAI's and AutoGen's models get of a user's files, and what their tokens cost."""

# ruff: noqa: F811

import json

import pytest

from tests.sdk.apart.test_adapters import DELEGATE, both, model, process_of, register  # noqa: F401
from tests.sdk.attachments import DOCUMENT, IMAGE, PDF, PHOTO, QUESTION, TABLE, TOOL_NOTE


def blocks(messages):
    return next(each["content"] for each in messages if isinstance(each["content"], list))


@both
def test_files_reach_the_model_before_and_after_a_call(framework, register, model, admin, user):
    register(framework)
    admin.tool("image")
    admin.grant("image")
    model.will([("image", {})], "A dot.")

    assert user.run([QUESTION, IMAGE, TABLE])["output"] == "A dot."
    for request in model.requests:
        question, image, table = blocks(request["messages"])
        assert (question["text"], table["text"]) == ("What is this?", "[document.csv]\na,b\n1,2")
        assert image["image_url"]["url"].startswith("data:image/png;base64,iVBOR")
    assert model.read(1, "tool") == [TOOL_NOTE]


def test_a_crew_reads_a_pdf_through_both_of_openais_apis(register, admin, process_of, model, user):
    register("crewai")
    url = process_of("crewai").url("responses")
    admin.post("/api/agents", {"name": "other", "agUiUrl": f"{url}/ag-ui"})
    model.will("A bill.", "A bill.")

    assert [user.run([DOCUMENT], name)["output"] for name in ("agent", "other")] == ["A bill."] * 2
    file = {"filename": "document.pdf", "file_data": f"data:application/pdf;base64,{PDF}"}
    assert blocks(model.requests[0]["messages"]) == [{"type": "file", "file": file}]
    assert blocks(model.requests[1]["input"]) == [{"type": "input_file", **file}]


@pytest.mark.parametrize(("framework", "file"), [("autogen", DOCUMENT), ("crewai", PHOTO)])
def test_an_unsupported_file_is_named_and_spares_the_session(
    framework, file, register, model, user
):
    register(framework)
    model.will("Hello.")
    media_type = file["source"]["mimeType"]

    refused = user.run([QUESTION, file])

    assert f"({media_type}) to its model" in refused["error"]["message"]
    assert user.run("Hello", sessionId=refused["sessionId"])["output"] == "Hello."
    assert f"({media_type}), which cannot be shown" in json.dumps(model.requests)


@pytest.mark.parametrize(
    ("framework", "variant", "answers", "models"),
    [
        ("autogen", "plain", ["Done."], ["gpt-4o-2024-08-06"]),
        ("autogen", "streamed", ["Done."], ["gpt-4o-2024-08-06"]),
        ("crewai", "two-models", [DELEGATE, "Paid.", "Done."], ["gpt-4.1", "gpt-4o"]),
    ],
)
def test_a_dollar_budget_prices_each_model(
    framework, variant, answers, models, register, model, admin, user
):
    register(framework, variant)
    admin.post("/api/budgets", {"name": "all", "period": "day", "maxCostUsd": 5})
    model.will(*answers)

    assert user.run()["output"] == "Done."
    spent = admin.get("/api/usage", by="model")["items"]
    assert sorted(each["key"] for each in spent if each["costUsd"]) == models
