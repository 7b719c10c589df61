"""Registers a program's functions, so that `@governed` calls to them can be allowed."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from agentic_sdk.calls import declaration_of
from agentic_sdk.cli.local import require_platform
from agentic_sdk.client import PlatformClient
from agentic_sdk.errors import PlatformError
from agentic_sdk.integrations import tools_of
from agentic_sdk.integrations._common import run_apart
from agentic_sdk.results import RegisteredFunctions


def register(
    *functions: object,
    agent: str,
    read_only: Collection[str] = (),
    no_approval: Collection[str] = (),
    new_key: bool = False,
    dry_run: bool = False,
) -> RegisteredFunctions:
    """Registers `@governed` functions, or a framework's agents' tools, and grants them to `agent`.

    A developer requests them instead. It acts with AGENTIC_TOKEN at AGENTIC_PLATFORM_URL, or else
    as the administrator of the local `orchestrator serve`. `read_only` and `no_approval` name
    functions whose calls need not wait for a person.
    """
    declared = declarations(functions, read_only=read_only, no_approval=no_approval)

    async def send() -> RegisteredFunctions:
        async with PlatformClient(*require_platform()) as client:
            return await client.register_functions(
                agent, declared, new_key=new_key, dry_run=dry_run
            )

    return run_apart(send())


def declarations(
    sources: Iterable[object], *, read_only: Collection[str] = (), no_approval: Collection[str] = ()
) -> list[dict[str, Any]]:
    """Describes each function once. Its decorator knows more about it than its framework does."""
    own: list[Mapping[str, Any]] = []
    of_agents: list[Mapping[str, Any]] = []
    for source in sources:
        if declared := source if isinstance(source, Mapping) else declaration_of(source):
            own.append(declared)
        elif (tools := tools_of(source)) is not None:
            of_agents += tools
        else:
            name = getattr(source, "__name__", type(source).__name__)
            raise PlatformError(
                f"{name} is neither a @governed function nor an agent of a supported framework.",
                code="not_governed",
            )
    decorated = {each.get("name") for each in own}
    by_name: dict[object, dict[str, Any]] = {}
    for each in (*own, *(tool for tool in of_agents if tool["name"] not in decorated)):
        if by_name.setdefault(each.get("name"), dict(each)) != each:
            raise PlatformError(
                f"Two different functions are named {each.get('name')!r}. Rename one.",
                code="already_exists",
            )
    for names, marks in (
        (read_only, {"category": "read-only"}),
        (no_approval, {"requireApproval": False}),
    ):
        for name in [names] if isinstance(names, str) else names:
            if name not in by_name:
                known = ", ".join(map(str, by_name))
                raise PlatformError(
                    f"There is no function {name!r}. There are: {known}.", code="unknown_tool"
                )
            by_name[name] |= marks
    return list(by_name.values())
