"""Builds the gateway and the services around it."""

from dataclasses import dataclass

from orchestrator.engine.commands.connect import Connector
from orchestrator.engine.commands.resolve import CallEditor, SurfaceResolver
from orchestrator.engine.delegation.delegations import Delegations
from orchestrator.engine.gateway.admit import Admission
from orchestrator.engine.gateway.approvals import Approvals
from orchestrator.engine.gateway.gateway import Gateway
from orchestrator.engine.gateway.screening import CallScreening
from orchestrator.engine.turns.commit import SegmentCommitter
from orchestrator.engine.turns.single_calls import SingleCalls
from orchestrator.governance.limits.circuits import CircuitBreakers
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.registry.connections.consents import Consents
from orchestrator_cli.wiring.common import Common


@dataclass(frozen=True)
class Calls:
    gateway: Gateway
    resolver: SurfaceResolver
    circuits: CircuitBreakers
    single_calls: SingleCalls
    screening: CallScreening
    connector: Connector


def calls_for(common: Common, configuration: Configuration) -> Calls:
    database, policy_cache, surfaces = common.database, common.policy_cache, common.surfaces
    approvals, circuits = Approvals(surfaces), CircuitBreakers(database)
    admission = Admission(policy_cache, approvals, circuits, common.connections)
    single_calls = SingleCalls(SegmentCommitter(common.finisher, surfaces, common.lifecycle))
    screening = CallScreening(database, policy_cache, common.screener, surfaces, common.artifacts)
    gateway = Gateway(
        database,
        common.notifications,
        admission,
        approvals,
        common.executor,
        Delegations(common.lifecycle, common.keyring),
        screening,
        common.credential_resolver,
        common.catalogue,
        common.outbox,
        single_calls.end,
    )
    editor = CallEditor(admission, approvals, surfaces)
    resolver = SurfaceResolver(database, surfaces, editor, configuration, common.catalogue)
    consents = Consents(
        database, common.keyring, common.servers, common.credential_resolver, common.public_url
    )
    connector = Connector(
        database,
        common.outbox,
        consents,
        approvals.connect_requests,
        configuration,
        common.catalogue,
    )
    return Calls(gateway, resolver, circuits, single_calls, screening, connector)
