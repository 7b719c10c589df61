"""Builds the clients and services that the other wiring modules share."""

from contextlib import AsyncExitStack
from dataclasses import dataclass

import httpx
from temporalio.client import Client

from orchestrator.engine.artifacts.service import Artifacts
from orchestrator.engine.gateway.executors.dispatch import Executors
from orchestrator.engine.gateway.executors.http import HttpExecutor
from orchestrator.engine.gateway.executors.mcp import McpExecutor
from orchestrator.engine.gateway.executors.memory import MemoryExecutor
from orchestrator.engine.gateway.mcp_session_upkeep import SessionUpkeep
from orchestrator.engine.runs.lifecycle import Lifecycle
from orchestrator.engine.surfaces.surfaces import Surfaces
from orchestrator.engine.turns.drivers.a2a import AgentCards, RemoteCanceller
from orchestrator.engine.turns.finisher import RunFinisher
from orchestrator.engine.turns.requests import AgentHeaders, RequestBuilder
from orchestrator.governance.guardrails.screener import Screener
from orchestrator.governance.policy.snapshot import PolicyCache
from orchestrator.infra.clients.http import http_client, model_http_client
from orchestrator.infra.clients.mcp import McpClients, McpConfig
from orchestrator.infra.clients.models import Models
from orchestrator.infra.clients.temporal import Workflows
from orchestrator.infra.db.database import Database
from orchestrator.infra.db.notifications import Notifications
from orchestrator.infra.keyring import Keyring
from orchestrator.infra.outbox.outbox import Outbox
from orchestrator.infra.resources.store import Store
from orchestrator.registry.connections.access import ConnectionAccess
from orchestrator.registry.credentials.resolver import CredentialResolver, ExternalSources
from orchestrator.registry.tools.catalogue import Catalogue
from orchestrator.registry.tools.change_notices import ChangeNotices
from orchestrator.registry.tools.http.tokens import Tokens
from orchestrator.registry.tools.resources import Servers, Tools
from orchestrator_cli.wiring.outbox import outbox_for


@dataclass(frozen=True)
class Common:
    database: Database
    keyring: Keyring
    public_url: str
    artifacts: Artifacts
    http: httpx.AsyncClient
    models: Models
    notifications: Notifications
    workflows: Workflows
    outbox: Outbox
    credential_resolver: CredentialResolver
    connections: ConnectionAccess
    servers: Servers
    catalogue: Catalogue
    executor: Executors
    mcp_sessions: SessionUpkeep
    change_notices: ChangeNotices
    requests: RequestBuilder
    cards: AgentCards
    agent_headers: AgentHeaders
    policy_cache: PolicyCache
    screener: Screener
    lifecycle: Lifecycle
    surfaces: Surfaces
    finisher: RunFinisher


async def open_common(
    stack: AsyncExitStack,
    database: Database,
    temporal: Client,
    keyring: Keyring,
    outside: ExternalSources,
    declared_servers: McpConfig,
    public_url: str,
    artifacts: Artifacts,
) -> Common:
    http = await stack.enter_async_context(http_client())
    mcp = await stack.enter_async_context(McpClients())
    model_http = await stack.enter_async_context(model_http_client())
    tool_http = await stack.enter_async_context(http_client())

    credential_resolver = CredentialResolver(database, keyring, http, outside)
    connections = ConnectionAccess(database, keyring, credential_resolver, public_url)
    stack.push_async_callback(connections.close)
    servers, tokens = Servers(keyring, declared_servers), Tokens(tool_http, connections)
    requests, cards = RequestBuilder(keyring, public_url, artifacts), AgentCards(http)
    agent_headers = AgentHeaders(database, credential_resolver)
    workflows = Workflows(temporal)
    canceller = RemoteCanceller(database, requests, cards, agent_headers)
    outbox = outbox_for(database, workflows, canceller)
    stack.push_async_callback(outbox.close)
    lifecycle, surfaces, policy_cache = Lifecycle(outbox), Surfaces(outbox), PolicyCache(servers)
    models = Models(model_http)
    catalogue = Catalogue(mcp, servers, Store(Tools(servers), keyring), credential_resolver, tokens)
    return Common(
        database=database,
        keyring=keyring,
        public_url=public_url,
        artifacts=artifacts,
        http=http,
        models=models,
        notifications=Notifications(database),
        workflows=workflows,
        outbox=outbox,
        credential_resolver=credential_resolver,
        connections=connections,
        servers=servers,
        catalogue=catalogue,
        change_notices=ChangeNotices(database, mcp, catalogue),
        executor=Executors(
            mcp=McpExecutor(mcp, tokens, database, keyring),
            http=HttpExecutor(tool_http, tokens),
            memory=MemoryExecutor(database, models, artifacts),
        ),
        mcp_sessions=SessionUpkeep(database, keyring, mcp, servers, credential_resolver, tokens),
        requests=requests,
        cards=cards,
        agent_headers=agent_headers,
        policy_cache=policy_cache,
        screener=Screener(http, keyring),
        lifecycle=lifecycle,
        surfaces=surfaces,
        finisher=RunFinisher(lifecycle, surfaces, outbox, policy_cache),
    )
