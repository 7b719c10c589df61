"""Lists the configuration resources, and the rules that run on every change to them."""

from collections.abc import Sequence
from functools import partial

from orchestrator.engine.calls.recount import recount_changed_totals
from orchestrator.engine.commands import connection_access
from orchestrator.engine.commands.connect import withdraw_outdated_requests
from orchestrator.engine.commands.control import RunControl
from orchestrator.engine.commands.resolve import release_held_calls
from orchestrator.engine.gateway.throttle import wake_delayed_calls
from orchestrator.engine.provisioning.revocation import Revocation
from orchestrator.engine.runs.queries import forbid_deleting_agents_in_use, has_live_runs
from orchestrator.governance.argument_kinds.validation import validate_tools
from orchestrator.governance.budgets.resources import Budgets, Prices
from orchestrator.governance.guardrails.resources import Guardrails
from orchestrator.governance.policy.resources import (
    ApprovalPolicies,
    Delegates,
    Grants,
    Policies,
    Stops,
    holds_grants,
    takes_part_in_delegation,
)
from orchestrator.governance.policy.tables import ApprovalPolicy
from orchestrator.governance.policy.validation import (
    validate_policies,
    warn_of_missing_approval_policies,
)
from orchestrator.governance.totals.resources import Totals, validate_totals
from orchestrator.identity.oidc.resources import IdentityProviders, sync_users_with_providers
from orchestrator.identity.resources import Users
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.infra.resources.store import Store
from orchestrator.operations.audit_streams.resources import AuditStreams
from orchestrator.operations.notifications.channels import AnyChannel
from orchestrator.operations.notifications.resources import Webhooks
from orchestrator.operations.notifications.slack.resources import update_slack_apps
from orchestrator.operations.retention.deleted_ids import detach_deleted
from orchestrator.operations.retention.user_lists import check_lists_naming_new_users
from orchestrator.operations.schedules.access import note_changed_access
from orchestrator.operations.schedules.resources import Schedules, sync_changed_schedules
from orchestrator.registry.agents.resources import Agents
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.credentials.resources import StoredCredentials
from orchestrator.registry.memory_settings.resources import MemorySettings
from orchestrator.registry.skills.resources import SkillAssignments, Skills
from orchestrator.registry.tools.memory_tools import ToolsWithMemory
from orchestrator.releases.evaluations.resources import Datasets
from orchestrator.releases.pipeline.containers import Containers, require_hostable_versions
from orchestrator.releases.pipeline.differences import record_version_rights
from orchestrator.releases.pipeline.releases import (
    stop_unvetted_releases,
    wake_superseded_releases,
)
from orchestrator.releases.pipeline.unvetted_runs import refuse_rights_for_unvetted_runs
from orchestrator.releases.pipeline.withdrawal import Withdrawal
from orchestrator_cli.wiring.common import Common


def configuration_for(
    common: Common, webhooks: Webhooks, channels: Sequence[AnyChannel], containers: Containers
) -> Configuration:
    keyring, outbox = common.keyring, common.outbox
    run_control = RunControl(common.database, outbox, common.finisher)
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
            ToolsWithMemory(common.servers),
            ApprovalPolicies(),
            Grants(),
            Delegates(),
            Skills(),
            SkillAssignments(),
            Totals(),
            Policies(),
            Guardrails(ApprovalPolicy),
            Prices(),
            Budgets(),
            MemorySettings(),
            Datasets(),
            Schedules(),
            webhooks,
            *channels,
            AuditStreams(keyring),
            # Stops come last, so that a long `apply` does not hold a stop's key meanwhile.
            Stops(),
        ],
        rules=[
            partial(sync_users_with_providers, Store(Users(), keyring)),
            forbid_deleting_agents_in_use,
            partial(connection_access.end_on_change, run_control),
            note_changed_access,
            partial(sync_changed_schedules, outbox),
            lambda change: detach_deleted(configuration.stores, change),
            lambda change: check_lists_naming_new_users(configuration.stores, change),
            lambda change: update_slack_apps(configuration.stores, change),
            Revocation(lambda: configuration.stores, common.servers),
            common.catalogue.pin_on_change,
            validate_tools,
            partial(validate_totals, common.policy_cache.rows),
            partial(validate_policies, common.policy_cache.rows),
            partial(warn_of_missing_approval_policies, common.policy_cache.rows),
            partial(release_held_calls, common.surfaces),
            partial(withdraw_outdated_requests, common.surfaces, common.servers),
            partial(wake_delayed_calls, outbox),
            partial(stop_unvetted_releases, outbox),
            withdrawal.after_failure,
            refuse_rights_for_unvetted_runs,
            partial(wake_superseded_releases, outbox),
            partial(require_hostable_versions, containers.hosting),
            record_version_rights,
            recount_changed_totals,
        ],
    )
    return configuration
