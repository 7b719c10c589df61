"""Importing and running manifests from Python."""

import pytest

from agentic_sdk import ConflictError, InvalidRequestError, PlatformClient, PlatformError
from tests.support.conversations import instructed, last_words, llm
from tests.support.model_server import calls

ADDER = "id: adder\nkind: tool\ninputSchema: {a: number}\ntool:\n" + (
    "  {kind: local, name: add, params: {a: '{{a}}', b: 2}}\n"
)


def add(a: int, b: int):
    return {"sum": a + b}


def actions(imported):
    return {each["id"]: each["action"] for each in imported["agents"]}


async def test_a_folder_is_read_however_its_files_were_saved(client, model, tmp_path):
    saved = {"a.yaml": "utf-8-sig", "b.YML": "utf-16", "deeper/c.Yaml": "utf-8"}
    for name, encoding in (saved | {".git/d.yaml": "utf-8", "e.txt": "utf-8"}).items():
        (file := tmp_path / name).parent.mkdir(exist_ok=True)
        text = f"id: {file.stem}\nkind: llm\nmodel: {model.spec}\ninstruction: |\n  Grüß\n  Gott\n"
        file.write_text(text, encoding, newline="\r\n")

    imported = await client.import_agents([tmp_path, tmp_path / "a.yaml"])

    assert actions(imported) == dict.fromkeys("abc", "created")
    for id in "abc":
        await client.run(id, "Hi")
        assert instructed(model) == "Grüß\nGott\n"


async def test_a_file_in_another_encoding_is_refused_with_its_line(client, tmp_path):
    (file := tmp_path / "a.yaml").write_text("id: a\ninstruction: Grüß\n", "cp1252")

    with pytest.raises(PlatformError, match=f"{file}:2: This is not UTF-8"):
        await client.import_agents(file)
    with pytest.raises(PlatformError, match="Pass it in `texts`"):
        await client.import_agents(ADDER)


async def test_an_id_that_is_taken_is_versioned_skipped_or_refused(client, model):
    changed = llm("chat", model, description="Changed")
    await client.import_agents(texts=llm("chat", model))

    assert actions(await client.import_agents(texts=changed, if_exists="skip"))["chat"] == "skipped"
    with pytest.raises(ConflictError):
        await client.import_agents(texts=changed, if_exists="fail")
    for dry_run in (True, False):
        imported = await client.import_agents(texts=[changed], dry_run=dry_run)
        assert imported["agents"] == [{"id": "chat", "action": "updated", "version": 2}]


async def test_a_local_tool_serves_a_nested_step_with_typed_input_and_output(admin):
    flow = "id: flow\nkind: sequential\ninputSchema: {a: number}\nsteps: [{ref: adder}]"

    async with PlatformClient(admin.url, admin.token, tools=[add]) as client:
        await client.import_agents(texts=[flow, ADDER])
        run = await client.run("flow", {"a": 40})

    assert run["structuredOutput"] == {"sum": 42}


async def test_the_manifest_describes_a_client_tool_and_a_missing_one_starts_nothing(admin, model):
    selection = {"kind": "client", "name": "selection", "description": "What is selected"}
    model.turns = [calls("selection"), last_words]

    async with PlatformClient(admin.url, admin.token, tools=[add]) as client:
        await client.import_agents(texts=llm("editor", model, tools=[selection]))
        with pytest.raises(InvalidRequestError, match="selection") as caught:
            await client.run("editor", "Explain")
        assert (caught.value.code, await client.list_runs()) == ("missing_handler", [])
        parts = [{"type": "text", "text": "Explain"}]
        run = await client.run("editor", parts, client_tools={"selection": lambda: "line 3"})

    assert run["output"] == "line 3"
    (offered,) = (tool["function"] for tool in model.requests[0]["tools"])
    assert (offered["name"], offered["description"]) == ("selection", "What is selected")
