"""The manual's way to put a coding assistant behind /mcp, on the real filesystem server."""

import asyncio
import json

from tests.cli.shell import Shell
from tests.support.mcp_callers import AT_ONCE, bearer, failure_of, mcp_client, run_of
from tests.support.node import NODE_MODULES, node
from tests.support.processes import Program
from tests.support.stack import connected
from tests.test_docs import examples

PAGE = "docs/how-to/mcp-client.md"


async def test_it_reads_freely_writes_with_approval_and_stays_out_of_secrets(tmp_path):
    project, note = tmp_path / "project", tmp_path / "project/note.txt"
    (project / "secrets").mkdir(parents=True)
    (project / "secrets/key.txt").write_text("the key")
    servers = json.loads(examples(PAGE, "json")[0])
    script = NODE_MODULES / servers["mcpServers"]["files"]["args"][1] / "dist/index.js"
    servers["mcpServers"]["files"] = {"command": str(node()), "args": [str(script), str(project)]}
    (tmp_path / "mcp.json").write_text(json.dumps(servers))
    (tmp_path / "coder.yaml").write_text(*examples(PAGE, "yaml"))
    settings = {"ORCHESTRATOR_MCP_CONFIG": tmp_path / "mcp.json"}

    with (
        Program("serve", "--data-dir", tmp_path / "data", **settings) as serve,
        connected(serve.url, serve.token) as admin,
    ):
        shell = Shell.of(admin)
        await asyncio.to_thread(shell, "apply", tmp_path / "coder.yaml")
        key = admin.post("/api/agents/coder/keys")
        async with mcp_client(serve.url, bearer(key)) as assistant:
            listed = (await assistant.list_tools()).tools
            reads = [t.name for t in listed if t.annotations and t.annotations.read_only_hint]
            assert reads == ["list_directory", "read_multiple_files"]

            write = "write_file", {"path": str(note), "content": "Buy milk"}
            held = failure_of(await assistant.call_tool(*write, meta=AT_ONCE))
            shown = examples(PAGE, "json")[2].replace("ID", held["surfaceId"])
            assert held == json.loads(shown.replace("http://127.0.0.1:4000", serve.url))["error"]
            assert not note.exists()
            await asyncio.to_thread(shell, "surfaces", "approve", held["surfaceId"])
            assert not (await assistant.call_tool(*write)).is_error

            read = await assistant.call_tool("read_multiple_files", {"paths": [str(note)]})
            assert "Buy milk" in read.content[0].text
            for forbidden in (
                ("read_multiple_files", {"paths": [str(note), f"{project}/secrets/key.txt"]}),
                ("list_directory", {"path": f"{project}/secrets"}),
            ):
                assert failure_of(await assistant.call_tool(*forbidden))["code"] == "blocked"

        (started,) = admin.audit(run_of(read), type="run:start")
        assert started["data"]["keyId"] == key["id"]
        await asyncio.to_thread(shell, "audit", "export", "-o", tmp_path / "trail.jsonl")
        assert shell.json("audit", "verify", tmp_path / "trail.jsonl")["erased"] == 0
