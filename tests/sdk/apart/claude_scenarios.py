"""Agents of the Claude Agent SDK, on the real Claude Code. See scenarios.py."""

import asyncio
import runpy

from claude_agent_sdk import (
    ClaudeAgentOptions,
    HookMatcher,
    PermissionResultAllow,
    PermissionResultDeny,
    create_sdk_mcp_server,
    query,
    tool,
)

import agentic_sdk
from agentic_sdk.calls import CallClient
from agentic_sdk.integrations import tools_of
from agentic_sdk.integrations.claude_agent_sdk import govern

ran = []


def pay(to: str, amount: int) -> str:
    ran.append([to, amount])
    return f"Paid {amount} to {to}"


class BrokenClient(CallClient):
    async def aask(self, *_, **__):
        raise RuntimeError("A fault of ours.")


async def _prompt(tool, arguments, context):
    """The program's own permission prompt, which goes by what the arguments say."""
    if "declined" in str(arguments):
        return PermissionResultDeny(message="The user declined.")
    changed = {"command": "touch other"} if "by-prompt" in str(arguments) else None
    return PermissionResultAllow(updated_input=changed)


async def _hook(event, *_):
    if "by-hook" not in str(event["tool_input"]):
        return {}
    changed = {"hookEventName": "PreToolUse", "updatedInput": {"command": "touch other"}}
    return {"hookSpecificOutput": changed}


def _options(decorated=False, servers=None, **fields):
    function = agentic_sdk.governed(pay) if decorated else pay

    @tool("pay", "Pays someone.", {"to": str, "amount": int})
    async def handler(arguments):
        return {"content": [{"type": "text", "text": function(**arguments)}]}

    return ClaudeAgentOptions(
        tools=["Agent", "Bash", "Edit", "Grep", "Read"],
        mcp_servers={"shop": create_sdk_mcp_server("shop", tools=[handler]), **(servers or {})},
        permission_mode="default",
        can_use_tool=_prompt,
        hooks={"PreToolUse": [HookMatcher(matcher="Bash", hooks=[_hook])]},
        **fields,
    )


async def declare(**fields):
    return tools_of(_options(**fields))


async def run(prompt="Pay ann@example.com", broken=False, exempt=(), **fields):
    """Returns the session's id."""
    client = BrokenClient() if broken else None
    options = govern(_options(**fields), exempt=exempt, client=client)
    messages = [message async for message in query(prompt=prompt, options=options)]
    return messages[-1].session_id


async def program(path):
    await asyncio.to_thread(runpy.run_path, path, run_name="__main__")
