"""The gateway, and the checks that it makes of each kind of call, in order."""

from dataclasses import dataclass

from orchestrator.control.edit import Editor
from orchestrator.control.resolve import Resolver
from orchestrator.delegation.delegations import Delegations
from orchestrator.gateway import checks, delegation_checks, memory_executor
from orchestrator.gateway.admit import Admission
from orchestrator.gateway.decide import Check, Decider
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.people import People
from orchestrator.gateway.screening import CallScreening
from orchestrator.policy.limits.circuits import Circuits
from orchestrator.resources.configuration import Configuration
from orchestrator.tools.tables import ToolKind
from orchestrator_cli.wiring.common import Common

CHECKS: dict[ToolKind, list[Check]] = {
    ToolKind.MCP: [
        checks.granted,
        delegation_checks.chain_still_stands,
        checks.not_stopped,
        memory_executor.available,
        checks.valid_arguments,
        checks.cedar_policies,
        checks.grant_conditions,
        checks.write_permission,
        checks.risk_class,
        checks.earlier_unknown_outcome,
        checks.edited,
    ],
    ToolKind.CLIENT: [
        delegation_checks.chain_still_stands,
        checks.not_stopped,
        checks.valid_arguments,
        checks.not_edited,
        checks.cedar_policies,
        checks.risk_class,
    ],
    ToolKind.AGENT: [
        delegation_checks.chain_still_stands,
        checks.not_stopped,
        checks.valid_arguments,
        delegation_checks.may_invoke,
        delegation_checks.within_limits,
        checks.cedar_policies,
        checks.edited,
    ],
    ToolKind.APPROVAL: [
        checks.not_stopped,
        checks.valid_arguments,
        checks.approval_step,
        checks.edited,
    ],
}
CHECKS[ToolKind.HTTP] = CHECKS[ToolKind.MCP]


@dataclass(frozen=True)
class Calls:
    gateway: Gateway
    decider: Decider
    resolver: Resolver
    circuits: Circuits


def calls_for(common: Common, configuration: Configuration) -> Calls:
    database, rulebooks, surfaces = common.database, common.rulebooks, common.surfaces
    decider = Decider(
        {kind: [checks.offered, checks.guardrails, *own] for kind, own in CHECKS.items()}
    )
    people, circuits = People(surfaces), Circuits(database)
    admission = Admission(rulebooks, decider, people, circuits)
    gateway = Gateway(
        database,
        common.notifications,
        admission,
        people,
        memory_executor.WithMemory(database, common.models, common.executor),
        Delegations(common.lifecycle, common.keyring),
        CallScreening(database, rulebooks, common.screener, surfaces),
        common.pace,
        common.tiers,
        common.catalogue,
    )
    editor = Editor(admission, people, surfaces)
    resolver = Resolver(database, surfaces, editor, configuration, common.catalogue)
    return Calls(gateway, decider, resolver, circuits)
