"""Lists every tenant's agents and MCP servers, and checks them side by side."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from sqlalchemy import select

from orchestrator.domain.principals import DEFAULT_TENANT
from orchestrator.infra.db.database import Database
from orchestrator.infra.resources.tables import Status
from orchestrator.registry.agents.tables import Agent, Container
from orchestrator.registry.credentials.resolver import CredentialResolver, StaticScope
from orchestrator.registry.credentials.secrets import Secrets
from orchestrator.registry.tools.resources import Servers
from orchestrator.registry.tools.tables import Server, Tool
from orchestrator_cli.doctor import agents, servers
from orchestrator_cli.doctor.findings import Report, Verdict, counted, ok, some_of, wrong

# Checks start a few at a time, so that they do not slow each other into a timeout. One that is
# only waiting gives up its place, up to the number of sockets that a process may safely open.
_STARTING, _START_SECONDS, _OPEN = 16, 0.2, 250


@dataclass(frozen=True)
class _Check:
    name: str
    work: Callable[[Secrets], Awaitable[Verdict]]
    who: StaticScope
    remedy: str


@dataclass
class Endpoints:
    database: Database
    resolver: CredentialResolver
    addresses: Servers
    agent_checks: agents.AgentChecks
    server_checks: servers.ServerChecks
    _checks: list[_Check] = field(default_factory=list)

    async def load(self) -> Verdict:
        """What a developer has only requested is left out, so its address is never contacted."""
        async with self.database.reading() as tx:
            found = list(await tx.scalars(select(Agent).filter_by(status=Status.ACTIVE)))
            registered = list(await tx.scalars(select(Server).filter_by(status=Status.ACTIVE)))
            tools = list(await tx.scalars(select(Tool).filter_by(status=Status.ACTIVE)))
            containers = list(await tx.scalars(select(Container)))
        urls = {(each.tenant_id, each.agent_id, each.version): each.url for each in containers}
        for agent in found:
            url = urls.get((agent.tenant_id, agent.id, agent.version))
            work = partial(self.agent_checks.check, agent, url)
            who = StaticScope(agent.tenant_id, agent.id)
            self._checks.append(_Check(_name("agent", who, agent.id), work, who, agents.REMEDY))
        of_servers = list(self._of_servers(registered, tools))
        self._checks += of_servers
        return ok(f"{counted(len(found), 'agent')} and {counted(len(of_servers), 'MCP server')}.")

    def _of_servers(self, registered: list[Server], tools: list[Tool]) -> Iterator[_Check]:
        tools_of = defaultdict(list)
        for tool in tools:
            if tool.spec.mcp_endpoint:
                tools_of[tool.tenant_id, tool.server_name].append(tool)
        rows = {(row.tenant_id, row.key): row for row in registered}
        declared = self.addresses.declared_for(DEFAULT_TENANT)
        in_file = [(DEFAULT_TENANT, name) for name in (*declared.servers, *declared.problems)]
        for tenant_id, name in {*rows, *tools_of, *in_file}:
            who, key = StaticScope(tenant_id), (tenant_id, name)
            work = partial(self._server, name, rows.get(key), tools_of[key], who)
            yield _Check(_name("server", who, name), work, who, servers.REMEDY)

    async def _server(
        self, name: str, row: Server | None, tools: list[Tool], who: StaticScope, secrets: Secrets
    ) -> Verdict:
        declared = self.addresses.declared_for(who.tenant_id)
        if server := declared.servers.get(name) or (row and self.addresses.address(row)):
            return await self.server_checks.check(server, tools, who, secrets)
        if problem := declared.problems.get(name):
            return wrong(problem, "Correct the file in ORCHESTRATOR_MCP_CONFIG, and restart.")
        return wrong(
            f"There is no such server, and tools name it: {some_of([t.key for t in tools])}.",
            "Register it under `mcpServers`, or declare it in ORCHESTRATOR_MCP_CONFIG.",
        )

    async def check_all(self, report: Report) -> None:
        starting, under_way = asyncio.Semaphore(_STARTING), asyncio.Semaphore(_OPEN)

        async def run(check: _Check) -> None:
            async with under_way:
                async with starting:
                    secrets = Secrets(self.resolver, check.who)
                    work = partial(check.work, secrets)
                    task = asyncio.create_task(
                        report.check(check.name, work, check.remedy, secrets.scrubber)
                    )
                    await asyncio.wait([task], timeout=_START_SECONDS)
                await task

        await asyncio.gather(*map(run, self._checks))


def _name(kind: str, who: StaticScope, name: str) -> str:
    return f"{kind} {name}" + (f" ({who.tenant_id})" if who.tenant_id != DEFAULT_TENANT else "")
