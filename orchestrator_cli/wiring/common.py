"""The clients and services that several parts use."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass

import httpx
from temporalio.client import Client

from orchestrator.clients.http import http2_client, http_client
from orchestrator.clients.mcp import McpClients, McpServer
from orchestrator.clients.models import Models
from orchestrator.clients.temporal import Workflows
from orchestrator.credentials.tiers import Outside, Tiers
from orchestrator.db.database import Database
from orchestrator.db.notifications import Notifications
from orchestrator.gateway.executors import ByKind, McpExecutor
from orchestrator.gateway.http_executor import HttpExecutor
from orchestrator.guardrails.screener import Screener
from orchestrator.keyring import Keyring
from orchestrator.outbox.outbox import Outbox
from orchestrator.policy.rulebook import Rulebooks
from orchestrator.resources.store import Store
from orchestrator.runs.lifecycle import Lifecycle
from orchestrator.runs.pace import Pace
from orchestrator.surfaces.surfaces import Surfaces
from orchestrator.tools.catalogue import Catalogue
from orchestrator.tools.http.tokens import Tokens
from orchestrator.tools.servers import Servers
from orchestrator.tools.tables import ToolKind
from orchestrator.tools.tools import Tools
from orchestrator.turns.a2a import Cards, RemoteCanceller
from orchestrator.turns.credentials import AgentHeaders
from orchestrator.turns.ending import Ending
from orchestrator.turns.requests import Requests
from orchestrator_cli.wiring.outbox import outbox_for


@dataclass(frozen=True)
class Common:
    database: Database
    keyring: Keyring
    public_url: str
    http: httpx.AsyncClient
    models: Models
    notifications: Notifications
    workflows: Workflows
    outbox: Outbox
    pace: Pace
    tiers: Tiers
    servers: Servers
    catalogue: Catalogue
    executor: ByKind
    requests: Requests
    cards: Cards
    agent_headers: AgentHeaders
    rulebooks: Rulebooks
    screener: Screener
    lifecycle: Lifecycle
    surfaces: Surfaces
    ending: Ending


async def open_common(
    stack: AsyncExitStack,
    database: Database,
    temporal: Client,
    keyring: Keyring,
    outside: Outside,
    declared_servers: Mapping[str, McpServer],
    public_url: str,
) -> Common:
    http = await stack.enter_async_context(http_client())
    mcp = await stack.enter_async_context(McpClients())
    model_http = await stack.enter_async_context(http2_client({}))
    tool_http = await stack.enter_async_context(http2_client({}))

    tiers = Tiers(database, keyring, http, outside)
    servers, tokens = Servers(keyring, declared_servers), Tokens(tool_http)
    requests, cards = Requests(keyring, public_url), Cards(http)
    agent_headers = AgentHeaders(database, tiers)
    workflows, pace = Workflows(temporal), Pace()
    canceller = RemoteCanceller(database, requests, cards, agent_headers)
    outbox = outbox_for(database, workflows, canceller, pace)
    stack.push_async_callback(outbox.close)
    lifecycle, surfaces, rulebooks = Lifecycle(outbox), Surfaces(outbox), Rulebooks(servers)
    return Common(
        database=database,
        keyring=keyring,
        public_url=public_url,
        http=http,
        models=Models(model_http),
        notifications=Notifications(database),
        workflows=workflows,
        outbox=outbox,
        pace=pace,
        tiers=tiers,
        servers=servers,
        catalogue=Catalogue(mcp, servers, Store(Tools(), keyring), tiers, tokens),
        executor=ByKind(
            {ToolKind.MCP: McpExecutor(mcp, tokens), ToolKind.HTTP: HttpExecutor(tool_http, tokens)}
        ),
        requests=requests,
        cards=cards,
        agent_headers=agent_headers,
        rulebooks=rulebooks,
        screener=Screener(http, keyring),
        lifecycle=lifecycle,
        surfaces=surfaces,
        ending=Ending(lifecycle, surfaces, outbox, rulebooks),
    )
