"""The turn loop, and its driver for each protocol."""

from orchestrator.domain.runs import Protocol
from orchestrator.domain.segments import Driver
from orchestrator.flows.driver import ManifestDriver
from orchestrator.flows.failover import Failover
from orchestrator.flows.model_turn import ModelTurns
from orchestrator.flows.readiness import Readiness
from orchestrator.turns.a2a import A2aDriver
from orchestrator.turns.agui import AgUiDriver
from orchestrator.turns.commit import Commit
from orchestrator.turns.credentials import WithCredentials
from orchestrator.turns.screening import TurnScreening
from orchestrator.turns.single_call import SingleCallDriver
from orchestrator.turns.summarising import Summariser, WithSummary
from orchestrator.turns.turns import Turns
from orchestrator_cli.wiring.common import Common


def turns_for(common: Common, readiness: Readiness) -> Turns:
    database, surfaces, ending = common.database, common.surfaces, common.ending
    commit = Commit(ending, surfaces, common.lifecycle)
    return Turns(
        database,
        common.notifications,
        common.rulebooks,
        common.requests,
        _drivers(common, readiness),
        surfaces,
        TurnScreening(database, common.screener, surfaces, ending, commit),
        ending,
        common.pace,
    )


def _drivers(common: Common, readiness: Readiness) -> dict[Protocol, Driver]:
    database, rulebooks, headers = common.database, common.rulebooks, common.agent_headers
    summariser = Summariser(database, rulebooks, common.models, common.tiers)
    model_turns = ModelTurns(Failover(common.models, common.tiers), summariser)
    return {
        Protocol.AG_UI: WithSummary(summariser, WithCredentials(headers, AgUiDriver(common.http))),
        Protocol.A2A: WithCredentials(
            headers, A2aDriver(database, common.cards, common.public_url)
        ),
        Protocol.CALL: SingleCallDriver(),
        Protocol.MANIFEST: ManifestDriver(database, rulebooks, readiness, model_turns),
    }
