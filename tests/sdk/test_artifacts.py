"""Artifacts through the Python client, the TypeScript client and the terminal."""

import asyncio
import json
import os
import shlex
from pathlib import Path

import pytest

from agentic_sdk import NotFoundError, PlatformClient, PlatformError
from tests.cli.shell import Shell
from tests.sdk.test_typescript import TAP, run_script
from tests.support.agents import call, say
from tests.support.stack import WAIT
from tests.test_docs import examples

PAGE = "docs/how-to/artifact-clients.md"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "order.csv").write_text("a,b\n")
    return tmp_path


@pytest.fixture
def support(admin, add_agent):
    """An agent whose tool returns a result that becomes an artifact."""
    agent = add_agent(call("big", {"bytes": 300_000}), say("Yes"), name="support")
    admin.tool("big")
    admin.grant("big", "support")
    return agent


def assert_example_ran(folder, support):
    assert support.requests[0]["messages"][0]["content"][1]["source"] == {
        "type": "data",
        "value": "YSxiCg==",
        "mimeType": "text/csv",
    }
    assert 300_000 in [file.stat().st_size for file in folder.glob("*.download")]


async def test_the_python_example(admin, folder, support):
    exec(examples(PAGE, "python")[0], names := {})
    async with PlatformClient(admin.url, admin.token) as client:
        await names["check_order"](client)

    assert_example_ran(folder, support)


def test_the_typescript_client(admin, folder, support):
    settings = {"AGENTIC_PLATFORM_URL": admin.url, "AGENTIC_TOKEN": admin.token}
    example = examples(PAGE, "ts")[0]

    said = run_script(TAP, "test/artifacts.ts", FOLDER=str(folder), EXAMPLE=example, **settings)

    assert "# fail 0" in said
    assert_example_ran(folder, support)


async def test_a_file_comes_back_as_it_was_sent(admin, folder):
    data = os.urandom(3 * 2**20 + 1)
    (folder / "Größe.PNG").write_bytes(data)

    async def pieces():
        yield data[:5]
        yield data[5:]

    async with PlatformClient(admin.url, admin.token) as client:
        made = [await client.upload_artifact(each) for each in ("Größe.PNG", data, pieces())]
        for artifact in made:
            await client.download_artifact(artifact["id"], "copy")
            assert (folder / "copy").read_bytes() == data
        assert (made[0]["filename"], made[0]["mediaType"]) == ("Größe.PNG", "image/png")
        assert await client.list_artifacts(purpose="input") == made[::-1]

        await client.delete_artifact(made[0]["id"])
        with pytest.raises(NotFoundError):
            await client.download_artifact(made[0]["id"], "copy")
    assert (folder / "copy").read_bytes() == data
    assert not list(folder.glob(".*"))


async def test_a_file_that_cannot_be_sent_is_refused_with_its_cause(admin, folder):
    async with PlatformClient(admin.url, admin.token) as client:
        for path, cause in [("gone", "gone: No such file"), (".", "directory")]:
            with pytest.raises(PlatformError, match=cause):
                await client.upload_artifact(path)
        with pytest.raises(PlatformError, match="not a media type"):
            await client.upload_artifact(bytes(2**22), media_type="a table")
        assert await client.list_artifacts() == []


async def test_a_file_past_the_limit_is_refused_before_it_is_sent(admin, folder):
    with (folder / "film.mp4").open("wb") as file:
        file.truncate(2**40)  # It takes no room on disk, and would take hours to send.

    async with PlatformClient(admin.url, admin.token) as client, asyncio.timeout(WAIT):
        with pytest.raises(PlatformError, match="A file may have 512 MiB"):
            await client.upload_artifact("film.mp4")


def test_the_terminal_example(admin, folder):
    shell, id = Shell.of(admin), "ID"
    for step in examples(PAGE, "console")[0].split("$ orchestrator ")[1:]:
        command, printed = step.replace("ID", id).split("\n", 1)
        if "delete" in command:
            assert "order.csv" in shell("artifacts", "list")
            assert json.loads(shell("artifacts", "list", "--json"))[0]["sizeBytes"] == 4
            assert "--force" in shell("artifacts", "download", id, "order.csv", expect=1)
        said = shell(*shlex.split(command))
        if "upload" in command:
            id = admin.items("/api/artifacts")[0]["id"]
        assert said == printed.replace("ID", id)

    assert Path("copy.csv").read_text() == "a,b\n"
    assert admin.items("/api/artifacts") == []
