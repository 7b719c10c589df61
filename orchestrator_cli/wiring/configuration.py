"""Lists the configuration resources, and the rules that run on every change to them."""

from functools import partial

from orchestrator.engine.commands.tool_changes import release_held_calls
from orchestrator.engine.gateway.throttle import wake_delayed_calls
from orchestrator.engine.provisioning.revocation import Revocation
from orchestrator.engine.runs.agents_in_use import agents_in_use_must_stay, has_live_runs
from orchestrator.governance.budgets.budgets import Budgets, Prices
from orchestrator.governance.guardrails.guardrails import Guardrails
from orchestrator.governance.policy.approval_policies import ApprovalPolicies, Policies
from orchestrator.governance.policy.delegates import Delegates, takes_part_in_delegation
from orchestrator.governance.policy.grants import Grants, holds_grants
from orchestrator.governance.policy.policies import (
    policies_must_validate,
    warn_of_missing_approvers,
)
from orchestrator.governance.policy.stops import Stops
from orchestrator.governance.policy.tables import ApprovalPolicy
from orchestrator.identity.oidc.providers import IdentityProviders, users_follow_their_provider
from orchestrator.identity.users import Users
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.infra.resources.store import Store
from orchestrator.operations.notifications.webhooks import Webhooks
from orchestrator.operations.retention.deleted_ids import detach_deleted
from orchestrator.operations.retention.user_lists import new_users_take_no_seat
from orchestrator.registry.agents.agents import Agents
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.credentials.stored import StoredCredentials
from orchestrator.registry.memory_settings.settings import MemorySettings
from orchestrator.registry.skills.assignments import SkillAssignments
from orchestrator.registry.skills.skills import Skills
from orchestrator.registry.tools.of_memory import ToolsWithMemory
from orchestrator.releases.evaluations.datasets import Datasets
from orchestrator.releases.pipeline.containers import Containers, new_versions_can_be_hosted
from orchestrator.releases.pipeline.differences import note_holdings
from orchestrator.releases.pipeline.releases import (
    unvetted_releases_gain_no_rights,
    wake_superseded_releases,
)
from orchestrator.releases.pipeline.unseen_runs import unseen_runs_gain_no_rights
from orchestrator.releases.pipeline.withdrawal import Withdrawal
from orchestrator_cli.wiring.common import Common


def configuration_for(common: Common, webhooks: Webhooks, containers: Containers) -> Configuration:
    keyring, outbox = common.keyring, common.outbox
    withdrawal = Withdrawal(lambda: configuration.stores)
    configuration: Configuration = Configuration(
        common.database,
        keyring,
        resources=[
            IdentityProviders(),
            Users(),
            Agents(
                holds_grants,
                takes_part_in_delegation,
                has_live_runs,
                before_change=withdrawal.before_change,
            ),
            StoredCredentials(Agent),
            common.servers,
            ToolsWithMemory(),
            ApprovalPolicies(),
            Grants(),
            Delegates(),
            Skills(),
            SkillAssignments(),
            Policies(),
            Guardrails(ApprovalPolicy),
            Prices(),
            Budgets(),
            MemorySettings(),
            Datasets(),
            webhooks,
            # Stops come last, so that a long `apply` does not hold a stop's key meanwhile.
            Stops(),
        ],
        rules=[
            partial(users_follow_their_provider, Store(Users(), keyring)),
            agents_in_use_must_stay,
            lambda change: detach_deleted(configuration.stores, change),
            lambda change: new_users_take_no_seat(configuration.stores, change),
            Revocation(lambda: configuration.stores, common.servers),
            common.catalogue.pin_on_change,
            policies_must_validate,
            warn_of_missing_approvers,
            partial(release_held_calls, common.surfaces),
            partial(wake_delayed_calls, outbox),
            partial(unvetted_releases_gain_no_rights, outbox),
            withdrawal.after_failure,
            unseen_runs_gain_no_rights,
            partial(wake_superseded_releases, outbox),
            partial(new_versions_can_be_hosted, containers.hosting),
            note_holdings,
        ],
    )
    return configuration
