"""Builds the turn runner and the driver for each protocol."""

from orchestrator.domain.runs import Protocol
from orchestrator.engine.provisioning.readiness import Readiness
from orchestrator.engine.turns.attachments import Attachments, WithAttachments
from orchestrator.engine.turns.commit import SegmentCommitter
from orchestrator.engine.turns.drivers import Driver
from orchestrator.engine.turns.drivers.a2a import A2aDriver
from orchestrator.engine.turns.drivers.agui import AgUiDriver
from orchestrator.engine.turns.drivers.manifest.driver import ManifestDriver
from orchestrator.engine.turns.drivers.model.failover import Failover
from orchestrator.engine.turns.drivers.single_call import SingleCallDriver
from orchestrator.engine.turns.requests import Summariser, WithCredentials, WithSummary
from orchestrator.engine.turns.runner import TurnRunner
from orchestrator.engine.turns.screening import TurnScreening
from orchestrator_cli.wiring.common import Common


def turns_for(common: Common, readiness: Readiness) -> TurnRunner:
    database, surfaces, finisher = common.database, common.surfaces, common.finisher
    commit = SegmentCommitter(finisher, surfaces, common.lifecycle)
    return TurnRunner(
        database,
        common.notifications,
        common.policy_cache,
        common.requests,
        _drivers(common, readiness),
        surfaces,
        TurnScreening(database, common.screener, surfaces, finisher, commit, common.artifacts),
        finisher,
    )


def _drivers(common: Common, readiness: Readiness) -> dict[Protocol, Driver]:
    database, policy_cache, headers = common.database, common.policy_cache, common.agent_headers
    summariser = Summariser(database, policy_cache, common.models, common.credential_resolver)
    failover = Failover(common.models, common.credential_resolver)
    attachments = Attachments(database, common.artifacts)
    ag_ui = WithCredentials(headers, AgUiDriver(common.http))
    a2a = WithCredentials(headers, A2aDriver(database, common.cards, common.public_url))
    return {
        Protocol.AG_UI: WithSummary(summariser, WithAttachments(attachments, ag_ui)),
        Protocol.A2A: WithAttachments(attachments, a2a),
        Protocol.CALL: SingleCallDriver(),
        Protocol.MANIFEST: ManifestDriver(
            database, policy_cache, readiness, failover, summariser, common.artifacts
        ),
    }
