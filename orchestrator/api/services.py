"""The services that routes use, and the FastAPI dependency that provides them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

from fastapi import Depends, Request

from orchestrator.engine.artifacts.service import Artifacts
from orchestrator.engine.commands.caller_calls import CallerCalls
from orchestrator.engine.commands.client_connections import ClientConnections
from orchestrator.engine.commands.connect import Connector
from orchestrator.engine.commands.control import RunControl
from orchestrator.engine.commands.mcp_calls import McpCalls
from orchestrator.engine.commands.mcp_listings import Listings
from orchestrator.engine.commands.resolve import SurfaceResolver
from orchestrator.engine.commands.retry import RunRetrier
from orchestrator.engine.commands.single_call_runs import SingleCallRuns
from orchestrator.engine.commands.start import RunStarter
from orchestrator.engine.gateway.explain import Explainer
from orchestrator.engine.gateway.replay import Replayer
from orchestrator.engine.provisioning.importer import Importer
from orchestrator.engine.runs.stream_reader import StreamReader
from orchestrator.governance.limits.rates import RequestRateLimiter
from orchestrator.identity.oauth.documents import ClientDocuments
from orchestrator.identity.oidc.sign_in import CompanySignIn
from orchestrator.infra.audit.sealer import Sealer
from orchestrator.infra.clients.temporal import Workflows
from orchestrator.infra.db.database import Database
from orchestrator.infra.db.notifications import Notifications
from orchestrator.infra.keyring import Keyring
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.operations.notifications.deliveries import Deliveries
from orchestrator.operations.notifications.push.configs import PushConfigs
from orchestrator.operations.notifications.slack.presses import Presses
from orchestrator.registry.credentials.resolver import CredentialResolver
from orchestrator.registry.tools.catalogue import Catalogue
from orchestrator.releases.evaluations.evaluations import Evaluations
from orchestrator.releases.pipeline.containers import Containers
from orchestrator.releases.pipeline.releases import Releases
from orchestrator.releases.pipeline.rollback import Rollback


@dataclass(frozen=True)
class Services:
    database: Database
    notifications: Notifications
    workflows: Workflows
    keyring: Keyring
    artifacts: Artifacts
    credential_resolver: CredentialResolver
    configuration: Configuration
    oidc: CompanySignIn
    catalogue: Catalogue
    connector: Connector
    importer: Importer
    starter: RunStarter
    retrier: RunRetrier
    run_control: RunControl
    single_call_runs: SingleCallRuns
    mcp_calls: McpCalls
    listings: Listings
    caller_calls: CallerCalls
    client_connections: ClientConnections
    client_documents: ClientDocuments
    resolver: SurfaceResolver
    explainer: Explainer
    replayer: Replayer
    evaluations: Evaluations
    releases: Releases
    rollback: Rollback
    containers: Containers
    sealer: Sealer
    deliveries: Deliveries
    push_configs: PushConfigs
    slack_presses: Presses
    request_rate: RequestRateLimiter
    oauth_rate: RequestRateLimiter
    public_url: str
    allowed_origins: frozenset[str]

    @cached_property
    def streams(self) -> StreamReader:
        return StreamReader(self.database, self.notifications)


async def services_of(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


ServicesDep = Annotated[Services, Depends(services_of)]
