"""What routes are given."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from orchestrator.access.oidc.company import CompanySignIn
from orchestrator.audit.sealer import Sealer
from orchestrator.clients.temporal import Workflows
from orchestrator.control.calls import OutsideCalls
from orchestrator.control.resolve import Resolver
from orchestrator.control.start import Starter
from orchestrator.control.steer import Steering
from orchestrator.credentials.tiers import Tiers
from orchestrator.db.database import Database
from orchestrator.db.notifications import Notifications
from orchestrator.evaluations.evaluations import Evaluations
from orchestrator.flows.importing import Importer
from orchestrator.gateway.explain import Explainer
from orchestrator.gateway.replay import Replayer
from orchestrator.keyring import Keyring
from orchestrator.policy.limits.requests import RequestRate
from orchestrator.releases.containers import Containers
from orchestrator.releases.releases import Releases
from orchestrator.releases.rollback import Rollback
from orchestrator.resources.configuration import Configuration
from orchestrator.tools.catalogue import Catalogue
from orchestrator.webhooks.deliveries import Deliveries


@dataclass(frozen=True)
class Services:
    database: Database
    notifications: Notifications
    workflows: Workflows
    keyring: Keyring
    tiers: Tiers
    configuration: Configuration
    company: CompanySignIn
    catalogue: Catalogue
    importer: Importer
    starter: Starter
    steering: Steering
    calls: OutsideCalls
    resolver: Resolver
    explainer: Explainer
    replayer: Replayer
    evaluations: Evaluations
    releases: Releases
    rollback: Rollback
    containers: Containers
    sealer: Sealer
    deliveries: Deliveries
    request_rate: RequestRate
    public_url: str


async def services_of(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


Use = Annotated[Services, Depends(services_of)]
