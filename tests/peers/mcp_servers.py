"""Popular MCP servers, each with a call that needs no internet and no account."""

import json
import subprocess
from dataclasses import dataclass, field

from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.peers.install import node_packages, python_environment
from tests.support.agents import call, echo_results
from tests.support.node import node

NOTE = "The kettle is on"

# The part of Notion's API that its server calls.
SITE = Starlette(routes=[Route("/v1/users/me", lambda _: JSONResponse({"name": NOTE}))])


@dataclass(frozen=True)
class Server:
    name: str
    registry: str
    package: str
    version: str
    program: str
    tool: str
    arguments: dict
    expected: str
    """Text that the answer must hold."""
    args: tuple = ()
    env: dict = field(default_factory=dict)


def servers(workspace, site):
    thought = {"thought": NOTE, "thoughtNumber": 1, "totalThoughts": 1, "nextThoughtNeeded": False}
    noon = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    return [
        Server(
            name="Team Notes",
            registry="npm",
            package="@modelcontextprotocol/server-filesystem",
            version="2026.8.31",
            program="mcp-server-filesystem",
            args=("${workspaceFolder}",),
            tool="read_text_file",
            arguments={"path": str(workspace / "note.txt")},
            expected=NOTE,
        ),
        Server(
            name="memory",
            registry="npm",
            package="@modelcontextprotocol/server-memory",
            version="2026.8.31",
            program="mcp-server-memory",
            env={"MEMORY_FILE_PATH": "${workspaceFolder}/memory.jsonl"},
            tool="create_entities",
            arguments={"entities": [{"name": "tea", "entityType": "task", "observations": [NOTE]}]},
            expected=NOTE,
        ),
        Server(
            name="everything",
            registry="npm",
            package="@modelcontextprotocol/server-everything",
            version="2026.8.31",
            program="mcp-server-everything",
            tool="get-sum",
            arguments={"a": 19, "b": 23},
            expected="42",
        ),
        Server(
            name="sequential-thinking",
            registry="npm",
            package="@modelcontextprotocol/server-sequential-thinking",
            version="2026.8.31",
            program="mcp-server-sequential-thinking",
            tool="sequentialthinking",
            arguments=thought,
            expected="thoughtHistoryLength",
        ),
        Server(
            name="makenotion/notion-mcp-server",
            registry="npm",
            package="@notionhq/notion-mcp-server",
            version="2.5.2",
            program="notion-mcp-server",
            env={"BASE_URL": site, "NOTION_TOKEN": "unused"},
            tool="API-get-self",
            arguments={},
            expected=NOTE,
        ),
        Server(
            name="ESLint",
            registry="npm",
            package="@eslint/mcp",
            version="0.3.13",
            program="mcp",
            tool="lint-files",
            arguments={"filePaths": [str(workspace / "tea.js")]},
            expected="no-var",
        ),
        Server(
            name="git",
            registry="PyPI",
            package="mcp-server-git",
            version="2026.10.19",
            program="mcp-server-git",
            args=("--repository", "${workspaceFolder}"),
            tool="git_status",
            arguments={"repo_path": str(workspace)},
            expected="note.txt",
        ),
        Server(
            name="time",
            registry="PyPI",
            package="mcp-server-time",
            version="2026.10.19",
            program="mcp-server-time",
            tool="convert_time",
            arguments=noon,
            expected="T21:00:00+09:00",
        ),
        Server(
            name="excel",
            registry="PyPI",
            package="excel-mcp-server",
            version="2.2.2",
            program="excel-mcp-server",
            args=("stdio", "--allow-dir", "${workspaceFolder}"),
            tool="create_workbook",
            arguments={"path": "orders.xlsx"},
            expected="orders.xlsx",
        ),
        Server(
            name="duckdb",
            registry="PyPI",
            package="mcp-server-motherduck",
            version="1.1.0",
            program="mcp-server-motherduck",
            args=("--db-path", ":memory:", "--read-write", "--home-dir", "${workspaceFolder}"),
            env={"FASTMCP_CHECK_FOR_UPDATES": "off"},
            tool="execute_query",
            arguments={"sql": "SELECT 1234 * 2 AS doubled"},
            expected="2468",
        ),
    ]


def set_up(listed, scratch, workspace):
    """Installs the servers, fills the workspace, and returns its `.vscode/mcp.json`."""
    from_npm = [f"{s.package}@{s.version}" for s in listed if s.registry == "npm"]
    programs = node_packages(scratch, *from_npm) if from_npm else None
    entries = {}
    for server in listed:
        if server.registry == "npm":
            command = [node(), programs / server.program]
        else:
            pin = f"{server.package}=={server.version}"
            command = [python_environment(scratch, server.package, pin) / server.program]
        program, *args = map(str, [*command, *server.args])
        entries[server.name] = {"command": program, "args": args, "env": server.env}
    config = workspace / ".vscode" / "mcp.json"
    config.parent.mkdir(parents=True)
    config.write_text(json.dumps({"servers": entries}))
    (workspace / "note.txt").write_text(NOTE)
    (workspace / "tea.js").write_text("var cups = 2;")
    (workspace / "eslint.config.mjs").write_text('export default [{rules: {"no-var": "error"}}];')
    subprocess.run(["git", "init", "--quiet", workspace], check=True)
    return config


def check(server, admin, agents):
    """Imports every tool of the server, and has an agent call one."""
    path = f"/api/mcp-servers/{server.name}"
    offered = {f"mcp://{server.name}/{tool['name']}" for tool in admin.items(f"{path}/tools")}
    imported = {tool["mcpEndpoint"]: tool for tool in admin.post(f"{path}/import")["items"]}
    assert imported.keys() == offered, f"Not imported: {offered - imported.keys()}"
    unusable = [tool["name"] for tool in imported.values() if tool.get("inputSchema") is None]
    assert not unusable, f"Without a schema: {unusable}"

    name = imported[f"mcp://{server.name}/{server.tool}"]["callableName"]
    agent = agents.add(call(name, server.arguments), echo_results)
    admin.post("/api/agents", {"name": server.program, "agUiUrl": agent.url})
    admin.post(f"{path}/import", {"agentId": server.program, "requireApproval": False})
    run = admin.run(agent=server.program)
    assert run["status"] == "completed", run
    [answer] = admin.messages(run, "tool")
    assert not answer.get("error"), answer
    assert server.expected in str(answer["content"]), answer
    return f"{len(imported)} imported, {server.tool} answered"
