"""The only place that builds services, and lists the resources, checks and background jobs."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from temporalio.client import Client
from temporalio.worker import Worker

from activities.interceptor import DRAIN, HEARTBEAT_SECONDS, Supervision
from activities.releases import ReleaseActivities
from activities.runs import RunActivities
from activities.webhooks import WebhookActivities
from orchestrator.access.oidc.company import CompanySignIn
from orchestrator.access.oidc.providers import IdentityProviders, users_follow_their_provider
from orchestrator.access.users import Users
from orchestrator.agents.agents import Agents
from orchestrator.agents.tables import Agent
from orchestrator.api.agui import pruning
from orchestrator.api.services import Services
from orchestrator.audit.sealer import Sealer
from orchestrator.budgets import totals
from orchestrator.budgets.budgets import Budgets
from orchestrator.budgets.prices import Prices
from orchestrator.clients.http import http2_client, http_client
from orchestrator.clients.mcp import McpClients, McpServer
from orchestrator.clients.models import Models
from orchestrator.clients.temporal import Workflows
from orchestrator.control.calls import OutsideCalls
from orchestrator.control.edit import Editor
from orchestrator.control.reconcile import Reconciler
from orchestrator.control.resolve import Resolver
from orchestrator.control.start import Starter
from orchestrator.control.steer import Steering
from orchestrator.credentials.stored import StoredCredentials
from orchestrator.credentials.tiers import Outside, Tiers
from orchestrator.db.database import Database
from orchestrator.db.notifications import Notifications
from orchestrator.delegation.delegations import Delegations
from orchestrator.delegation.tokens import DelegationTokens
from orchestrator.domain import temporal as names
from orchestrator.domain.runs import Protocol
from orchestrator.domain.segments import Driver
from orchestrator.domain.temporal import ReleaseStage
from orchestrator.evaluations.datasets import Datasets
from orchestrator.evaluations.evaluations import Evaluations
from orchestrator.evaluations.runner import Runner
from orchestrator.evaluations.stand_in import StandIn
from orchestrator.flows.driver import ManifestDriver
from orchestrator.flows.failover import Failover
from orchestrator.flows.importing import Importer
from orchestrator.flows.model_turn import ModelTurns
from orchestrator.flows.provisions import Provisions
from orchestrator.flows.readiness import Readiness
from orchestrator.gateway import checks, delegation_checks, memory_executor
from orchestrator.gateway.admit import Admission
from orchestrator.gateway.decide import Check, Decider
from orchestrator.gateway.executors import ByKind, McpExecutor
from orchestrator.gateway.explain import Explainer
from orchestrator.gateway.gateway import Gateway
from orchestrator.gateway.http_executor import HttpExecutor
from orchestrator.gateway.people import People
from orchestrator.gateway.replay import Replayer
from orchestrator.gateway.screening import CallScreening
from orchestrator.guardrails.guardrails import Guardrails
from orchestrator.guardrails.screener import Screener
from orchestrator.keyring import Keyring
from orchestrator.memory.settings import MemorySettings
from orchestrator.outbox.outbox import Outbox, Topic
from orchestrator.overview.counting import count_due
from orchestrator.policy.approval_policies import ApprovalPolicies
from orchestrator.policy.delegates import Delegates, takes_part_in_delegation
from orchestrator.policy.grants import Grants, holds_grants
from orchestrator.policy.limits import rates
from orchestrator.policy.limits.capacity import Capacity
from orchestrator.policy.limits.circuits import Circuits
from orchestrator.policy.limits.requests import RequestRate
from orchestrator.policy.policies import Policies, policies_must_validate, warn_of_missing_approvers
from orchestrator.policy.rulebook import Rulebooks
from orchestrator.policy.stops import Stops
from orchestrator.policy.tables import ApprovalPolicy
from orchestrator.releases.canary import Canaries
from orchestrator.releases.containers import Containers, new_versions_can_be_hosted
from orchestrator.releases.differences import note_holdings
from orchestrator.releases.pipeline import PipelineRunner, Stage, promotion
from orchestrator.releases.rehearsals import Rehearsals
from orchestrator.releases.releases import (
    Releases,
    unvetted_releases_gain_no_rights,
    wake_superseded_releases,
)
from orchestrator.releases.rollback import Rollback
from orchestrator.releases.sign_off import SignOffs
from orchestrator.releases.unseen_runs import unseen_runs_gain_no_rights
from orchestrator.resources.configuration import Configuration
from orchestrator.resources.store import Store
from orchestrator.retention.expiry import Expiry
from orchestrator.retention.restoring import end_runs_if_restored
from orchestrator.runs.agents_in_use import agents_in_use_must_stay, has_live_runs
from orchestrator.runs.lifecycle import Lifecycle
from orchestrator.runs.pace import Pace, tenant_of
from orchestrator.skills.assignments import SkillAssignments
from orchestrator.skills.skills import Skills
from orchestrator.surfaces.surfaces import Surfaces
from orchestrator.tools.catalogue import Catalogue
from orchestrator.tools.http.tokens import Tokens
from orchestrator.tools.of_memory import ToolsWithMemory
from orchestrator.tools.servers import Servers
from orchestrator.tools.tables import ToolKind
from orchestrator.tools.tools import Tools
from orchestrator.turns.a2a import A2aDriver, Cards, RemoteCanceller
from orchestrator.turns.agui import AgUiDriver
from orchestrator.turns.commit import Commit
from orchestrator.turns.credentials import AgentHeaders, WithCredentials
from orchestrator.turns.ending import Ending
from orchestrator.turns.requests import Requests
from orchestrator.turns.screening import TurnScreening
from orchestrator.turns.single_call import SingleCallDriver
from orchestrator.turns.summarising import Summariser, WithSummary
from orchestrator.turns.turns import Turns
from orchestrator.webhooks.courier import Courier
from orchestrator.webhooks.deliveries import Deliveries
from orchestrator.webhooks.follower import Follower
from orchestrator.webhooks.webhooks import Webhooks
from orchestrator_cli.hosting import hosting_of
from orchestrator_cli.settings import Settings
from workflows.release import EvaluationWorkflow, ReleaseWorkflow
from workflows.run import RunWorkflow
from workflows.webhook_delivery import DeliveryWorkflow

CHECKS: dict[ToolKind, list[Check]] = {
    ToolKind.MCP: [
        checks.granted,
        delegation_checks.chain_still_stands,
        checks.not_stopped,
        memory_executor.available,
        checks.valid_arguments,
        checks.cedar_policies,
        checks.grant_conditions,
        checks.risk_class,
        checks.earlier_unknown_outcome,
        checks.edited,
    ],
    ToolKind.CLIENT: [checks.not_stopped, checks.valid_arguments],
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
class Job:
    every_seconds: float
    work: Callable[[], Awaitable[None]]
    workers_only: bool = True


@dataclass(frozen=True)
class System:
    services: Services
    worker: Callable[[], Worker]
    jobs: list[Job]
    prepare: Callable[[], Awaitable[None]]
    """Before anything is served or run."""


@asynccontextmanager
async def system(
    database: Database,
    temporal: Client,
    keyring: Keyring,
    outside: Outside,
    declared_servers: Mapping[str, McpServer],
    public_url: str,
    settings: Settings,
) -> AsyncIterator[System]:
    async with AsyncExitStack() as stack:
        http = await stack.enter_async_context(http_client())
        mcp = await stack.enter_async_context(McpClients())
        models = Models(await stack.enter_async_context(http2_client({})))
        notifications = Notifications(database)
        workflows = Workflows(temporal)

        tiers = Tiers(database, keyring, http, outside)
        servers = Servers(keyring, declared_servers)
        tool_http = await stack.enter_async_context(http2_client({}))
        tokens = Tokens(tool_http)
        executor = ByKind(
            {ToolKind.MCP: McpExecutor(mcp, tokens), ToolKind.HTTP: HttpExecutor(tool_http, tokens)}
        )
        catalogue = Catalogue(mcp, servers, Store(Tools(), keyring), tiers, tokens)
        requests = Requests(keyring, public_url)
        cards = Cards(http)
        agent_headers = AgentHeaders(database, tiers)
        canceller = RemoteCanceller(database, requests, cards, agent_headers)
        pace = Pace()
        outbox = _outbox(database, workflows, canceller, pace)
        stack.push_async_callback(outbox.close)
        webhooks = Webhooks(keyring)
        containers = Containers(database, tiers, await hosting_of(settings, public_url, stack))
        configuration = Configuration(
            database,
            keyring,
            resources=[
                IdentityProviders(),
                Users(),
                Agents(holds_grants, takes_part_in_delegation, has_live_runs),
                StoredCredentials(Agent),
                servers,
                ToolsWithMemory(),
                ApprovalPolicies(),
                Grants(),
                Delegates(),
                Skills(),
                SkillAssignments(),
                Policies(),
                Stops(),
                Guardrails(ApprovalPolicy),
                Prices(),
                Budgets(),
                MemorySettings(),
                Datasets(),
                webhooks,
            ],
            rules=[
                partial(users_follow_their_provider, Store(Users(), keyring)),
                agents_in_use_must_stay,
                catalogue.pin_on_change,
                policies_must_validate,
                warn_of_missing_approvers,
                partial(unvetted_releases_gain_no_rights, outbox),
                unseen_runs_gain_no_rights,
                partial(wake_superseded_releases, outbox),
                partial(new_versions_can_be_hosted, containers.hosting),
                note_holdings,
            ],
        )
        rulebooks = Rulebooks(servers)
        sealer = Sealer(database, keyring)
        deliveries = Deliveries(database, outbox)
        courier = Courier(database, webhooks, await stack.enter_async_context(http_client()))

        lifecycle = Lifecycle(outbox)
        surfaces = Surfaces(outbox)
        people = People(surfaces)
        decider = Decider(
            {kind: [checks.offered, checks.guardrails, *own] for kind, own in CHECKS.items()}
        )
        screener = Screener(http, keyring)
        circuits = Circuits(database)
        capacity = Capacity(database, settings.max_running)
        admission = Admission(rulebooks, decider, people, circuits)
        gateway = Gateway(
            database,
            notifications,
            admission,
            people,
            memory_executor.WithMemory(database, models, executor),
            Delegations(lifecycle, keyring),
            CallScreening(database, rulebooks, screener, surfaces),
            pace,
            tiers,
        )
        stack.push_async_callback(gateway.close)
        ending = Ending(lifecycle, surfaces, outbox)
        ag_ui = WithCredentials(agent_headers, AgUiDriver(http))
        provisions = partial(Provisions, configuration, catalogue, servers)
        readiness = Readiness(database, rulebooks, configuration, catalogue, provisions, tiers)
        summariser = Summariser(database, rulebooks, models, tiers)
        model_turns = ModelTurns(Failover(models, tiers), summariser)
        drivers: dict[Protocol, Driver] = {
            Protocol.AG_UI: WithSummary(summariser, ag_ui),
            Protocol.A2A: WithCredentials(agent_headers, A2aDriver(database, cards, public_url)),
            Protocol.CALL: SingleCallDriver(),
            Protocol.MANIFEST: ManifestDriver(database, rulebooks, readiness, model_turns),
        }
        commit = Commit(ending, surfaces, lifecycle)
        screening = TurnScreening(database, screener, surfaces, ending, commit)
        turns = Turns(
            database, notifications, rulebooks, requests, drivers, surfaces, screening, ending, pace
        )
        steering = Steering(database, outbox, ending)
        starter = Starter(database, lifecycle, steering, capacity, readiness)
        resolver = Resolver(database, surfaces, Editor(admission, people, surfaces))
        importer = Importer(configuration, provisions, tiers)

        evaluations, stand_in = Evaluations(outbox, keyring), StandIn(database, resolver)
        runner = Runner(
            database, evaluations, starter, steering, stand_in, rulebooks, models, tiers
        )
        stages = _stages(
            containers,
            Rehearsals(database, evaluations, readiness),
            SignOffs(database, lifecycle, keyring),
            Canaries(database),
        )
        pipeline = PipelineRunner(database, configuration, stages, evaluations, steering)

        yield System(
            services=Services(
                database=database,
                notifications=notifications,
                workflows=workflows,
                keyring=keyring,
                tiers=tiers,
                configuration=configuration,
                company=CompanySignIn(database, configuration, keyring, http, public_url),
                catalogue=catalogue,
                importer=importer,
                starter=starter,
                steering=steering,
                calls=OutsideCalls(
                    database, rulebooks, DelegationTokens(keyring), lifecycle, steering, capacity
                ),
                resolver=resolver,
                explainer=Explainer(rulebooks, decider),
                replayer=Replayer(database, rulebooks, decider),
                evaluations=evaluations,
                releases=Releases(database, configuration, importer, outbox),
                rollback=Rollback(configuration, outbox, containers, keyring),
                containers=containers,
                sealer=sealer,
                deliveries=deliveries,
                request_rate=RequestRate(database, settings.requests_per_minute),
                public_url=public_url,
            ),
            worker=partial(
                _worker,
                temporal,
                RunActivities(turns, gateway),
                WebhookActivities(courier),
                ReleaseActivities(pipeline, runner),
            ),
            prepare=partial(end_runs_if_restored, database, ending),
            jobs=[
                Job(0, notifications.listen, workers_only=False),
                Job(0.5, outbox.sweep, workers_only=False),
                Job(0.5, sealer.seal_due),
                Job(0.25, Follower(database, deliveries, public_url).follow),
                Job(30, deliveries.prune),
                Job(600, partial(pruning.prune, database)),
                Job(1, Expiry(database, pruning.forget_session).erase_due),
                Job(1, capacity.recount, workers_only=False),
                Job(1, circuits.refresh),
                Job(60, circuits.prune),
                Job(60, partial(rates.prune, database)),
                Job(5, partial(totals.fold, database)),
                Job(5, partial(count_due, database)),
                Job(5, Reconciler(database, outbox, workflows, turns).check_some),
                Job(3, containers.tend),
                Job(3, partial(catalogue.pin_latecomers, database, configuration)),
            ],
        )


def _stages(
    containers: Containers, rehearsals: Rehearsals, sign_offs: SignOffs, canaries: Canaries
) -> dict[ReleaseStage, Stage]:
    return {
        ReleaseStage.START: containers.start_stage,
        ReleaseStage.CONTRACT_CHECK: rehearsals.contract_check,
        ReleaseStage.EVALUATION: rehearsals.evaluation,
        ReleaseStage.BEHAVIOR_CHECK: rehearsals.behavior_check,
        ReleaseStage.SIGN_OFF: sign_offs.sign_off,
        ReleaseStage.AUTHORISATION: sign_offs.authorisation,
        ReleaseStage.CANARY: canaries.canary,
        ReleaseStage.PROMOTION: promotion,
    }


def _outbox(
    database: Database, workflows: Workflows, remote: RemoteCanceller, pace: Pace
) -> Outbox:
    return Outbox(
        database,
        {
            Topic.START_RUN: lambda run_id, agent: workflows.start(
                names.RUN_WORKFLOW,
                run_id,
                names.SegmentKey(run_id, brief=pace.is_brief(agent)),
                tenant_of(agent),
            ),
            Topic.SURFACE_SETTLED: lambda run_id, surface_id: workflows.signal(
                run_id, names.SURFACE_RESOLVE, surface_id
            ),
            Topic.RUN_STEERED: lambda run_id: workflows.signal(run_id, names.RUN_CONTROL),
            Topic.CANCEL_REMOTE_TASK: remote.cancel,
            Topic.START_DELIVERY: lambda id: workflows.start(names.DELIVERY_WORKFLOW, id, id),
            Topic.START_EVALUATION: lambda id, tenant_id: workflows.start(
                names.EVALUATION_WORKFLOW, id, id, tenant_id
            ),
            Topic.START_RELEASE: lambda id, tenant_id: workflows.start(
                names.RELEASE_WORKFLOW, id, id, tenant_id
            ),
        },
    )


def _worker(
    temporal: Client, runs: RunActivities, webhooks: WebhookActivities, releases: ReleaseActivities
) -> Worker:
    return Worker(
        temporal,
        task_queue=names.TASK_QUEUE,
        workflows=[RunWorkflow, DeliveryWorkflow, EvaluationWorkflow, ReleaseWorkflow],
        activities=[
            runs.next_segment,
            runs.attempt_call,
            runs.abandon_run,
            webhooks.attempt_delivery,
            releases.advance_evaluation,
            releases.advance_release,
        ],
        interceptors=[Supervision()],
        # Activities mostly wait for agents and tools. One tenant's full capacity takes half.
        max_concurrent_activities=2000,
        max_cached_workflows=200,
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECONDS),
        graceful_shutdown_timeout=DRAIN,
    )
