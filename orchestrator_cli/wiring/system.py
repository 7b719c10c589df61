"""Assembles one process: the routes' services, the Temporal worker and the background jobs."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

from temporalio.client import Client

from activities.releases import ReleaseActivities
from activities.runs import RunActivities
from activities.schedules import ScheduleActivities
from activities.steps import Steps
from activities.webhooks import WebhookActivities
from orchestrator.api.services import Services
from orchestrator.domain.origins import parse_origins
from orchestrator.engine.commands.caller_calls import CallerCalls
from orchestrator.engine.commands.caller_sessions import UserMessages
from orchestrator.engine.commands.client_connections import ClientConnections
from orchestrator.engine.commands.control import RunControl
from orchestrator.engine.commands.mcp_calls import McpCalls
from orchestrator.engine.commands.mcp_listings import Listings
from orchestrator.engine.commands.recovery import RunRecovery
from orchestrator.engine.commands.retry import RunRetrier
from orchestrator.engine.commands.single_call_runs import SingleCallRuns
from orchestrator.engine.commands.start import RunStarter
from orchestrator.engine.delegation.tokens import DelegationTokens
from orchestrator.engine.gateway.explain import Explainer
from orchestrator.engine.gateway.replay import Replayer
from orchestrator.engine.provisioning.importer import Importer
from orchestrator.engine.provisioning.provisioner import Provisioner
from orchestrator.engine.provisioning.readiness import Readiness
from orchestrator.engine.runs import queries
from orchestrator.governance.limits.capacity import Capacity
from orchestrator.governance.limits.rates import RequestRateLimiter
from orchestrator.identity.oauth.documents import ClientDocuments
from orchestrator.identity.oidc.sign_in import CompanySignIn
from orchestrator.infra.audit.sealer import Sealer
from orchestrator.infra.clients.addresses import entries
from orchestrator.infra.clients.http import http_client
from orchestrator.infra.clients.mcp import McpConfig
from orchestrator.infra.db.database import Database
from orchestrator.infra.keyring import Keyring
from orchestrator.infra.workflows.generations import Generations
from orchestrator.infra.workflows.leases import Leases
from orchestrator.operations.audit_streams.streamer import AuditStreamer
from orchestrator.operations.notifications.channel_sender import ChannelSender
from orchestrator.operations.notifications.channels import AnyChannel
from orchestrator.operations.notifications.deliveries import Deliveries
from orchestrator.operations.notifications.mail.resources import MailServers
from orchestrator.operations.notifications.push.configs import PushConfigs
from orchestrator.operations.notifications.push.receivers import ReceiverRules
from orchestrator.operations.notifications.resources import Webhooks
from orchestrator.operations.notifications.sender import DeliverySender
from orchestrator.operations.retention.deleted_ids import detach_migrated
from orchestrator.operations.retention.restore import end_runs_if_restored
from orchestrator.operations.retention.tables import LAST_RESTORE
from orchestrator.operations.schedules.firing import Firing, require_room_for_retry
from orchestrator.registry.credentials.resolver import ExternalSources
from orchestrator.releases.evaluations.evaluations import Evaluations
from orchestrator.releases.evaluations.responder import CaseResponder
from orchestrator.releases.evaluations.runner import EvaluationRunner
from orchestrator.releases.pipeline.containers import Containers
from orchestrator.releases.pipeline.releases import (
    Releases,
)
from orchestrator.releases.pipeline.rollback import Rollback
from orchestrator.releases.pipeline.runner import PipelineRunner
from orchestrator_cli.settings import Settings
from orchestrator_cli.wiring.artifacts import artifacts_for
from orchestrator_cli.wiring.calls import calls_for
from orchestrator_cli.wiring.common import open_common
from orchestrator_cli.wiring.configuration import configuration_for
from orchestrator_cli.wiring.jobs import Job, jobs_for
from orchestrator_cli.wiring.push import open_push_sender
from orchestrator_cli.wiring.releases import hosting_of, stages_for
from orchestrator_cli.wiring.slack import Slack
from orchestrator_cli.wiring.turns import turns_for
from orchestrator_cli.wiring.worker import worker


@dataclass(frozen=True)
class System:
    services: Services
    worker: Callable[[], AbstractAsyncContextManager[None]]
    jobs: list[Job]
    prepare: Callable[[], Awaitable[None]]
    """Runs once, before the process serves requests or starts its worker."""


@asynccontextmanager
async def open_system(
    database: Database,
    temporal: Client,
    keyring: Keyring,
    outside: ExternalSources,
    declared_servers: McpConfig,
    public_url: str,
    settings: Settings,
) -> AsyncIterator[System]:
    async with AsyncExitStack() as stack:
        artifacts = await artifacts_for(stack, database, keyring, public_url, settings)
        common = await open_common(
            stack, database, temporal, keyring, outside, declared_servers, public_url, artifacts
        )
        outbox, policy_cache, lifecycle = common.outbox, common.policy_cache, common.lifecycle
        credential_resolver, catalogue = common.credential_resolver, common.catalogue

        webhooks = Webhooks(keyring)
        slack = Slack(common)
        channels: list[AnyChannel] = [MailServers(keyring, public_url), slack.apps]
        push_rules = ReceiverRules(entries(settings.a2a_push_allow))
        push_configs = PushConfigs(database, keyring, push_rules)
        sender = DeliverySender(
            database,
            webhooks,
            await stack.enter_async_context(http_client()),
            ChannelSender(database, channels, public_url),
            await open_push_sender(stack, common, push_configs),
        )
        streamer = AuditStreamer(database, keyring, await stack.enter_async_context(http_client()))
        stack.push_async_callback(streamer.close)
        hosting = await hosting_of(settings, public_url, keyring.public_keys(), stack)
        containers = Containers(database, credential_resolver, hosting)
        configuration = configuration_for(common, webhooks, channels, containers)
        provisions = partial(Provisioner, configuration, catalogue, common.servers)
        readiness = Readiness(
            database, policy_cache, configuration, catalogue, provisions, credential_resolver
        )
        importer = Importer(configuration, provisions, credential_resolver)

        calls = calls_for(common, configuration)
        leases = Leases(database, common.notifications)
        turns = turns_for(common, readiness)
        run_recovery = RunRecovery(database, Generations(database, common.workflows), turns)
        capacity = Capacity(database, settings.max_running, queries.count_running)
        run_control = RunControl(database, outbox, common.finisher)
        starter = RunStarter(database, lifecycle, run_control, capacity, readiness)
        firing = Firing(database, starter, outbox)

        evaluations = Evaluations(outbox, keyring)
        runner = EvaluationRunner(
            database,
            evaluations,
            starter,
            run_control,
            CaseResponder(database, calls.resolver),
            policy_cache,
            common.models,
            credential_resolver,
        )
        stages = stages_for(common, containers, evaluations, readiness)
        pipeline = PipelineRunner(database, configuration, stages, evaluations, run_control)

        single_call_runs = SingleCallRuns(lifecycle, capacity, calls.single_calls)
        services = Services(
            database=database,
            notifications=common.notifications,
            workflows=common.workflows,
            keyring=keyring,
            artifacts=artifacts,
            credential_resolver=credential_resolver,
            configuration=configuration,
            oidc=CompanySignIn(database, configuration, keyring, common.http, public_url),
            catalogue=catalogue,
            connector=calls.connector,
            importer=importer,
            starter=starter,
            retrier=RunRetrier(
                database,
                lifecycle,
                policy_cache,
                capacity,
                readiness,
                LAST_RESTORE,
                require_room_for_retry,
            ),
            run_control=run_control,
            mcp_calls=McpCalls(
                database, policy_cache, DelegationTokens(keyring), single_call_runs, run_control
            ),
            listings=Listings(database, policy_cache, catalogue, common.screener),
            caller_calls=CallerCalls(
                database,
                common.notifications,
                policy_cache,
                single_call_runs,
                run_control,
                calls.gateway,
                calls.screening,
                UserMessages(database, policy_cache, common.screener),
                public_url,
            ),
            client_connections=ClientConnections(database, policy_cache, run_control),
            client_documents=ClientDocuments(
                await stack.enter_async_context(http_client(is_public_only=True))
            ),
            single_call_runs=single_call_runs,
            resolver=calls.resolver,
            explainer=Explainer(policy_cache),
            replayer=Replayer(database, policy_cache),
            evaluations=evaluations,
            releases=Releases(database, configuration, importer, outbox),
            rollback=Rollback(configuration, outbox, containers, keyring),
            containers=containers,
            sealer=Sealer(database, keyring),
            deliveries=Deliveries(database, outbox),
            push_configs=push_configs,
            slack_presses=slack.presses(calls.resolver),
            request_rate=RequestRateLimiter(database, settings.requests_per_minute),
            oauth_rate=RequestRateLimiter(database, settings.oauth_requests_per_minute),
            public_url=public_url,
            allowed_origins=parse_origins(settings.allowed_origins),
        )

        async def prepare() -> None:
            await end_runs_if_restored(database, common.finisher)
            await detach_migrated(database, configuration)

        yield System(
            services=services,
            worker=partial(
                worker,
                temporal,
                leases,
                RunActivities(turns, calls.gateway, run_recovery, Steps(leases)),
                WebhookActivities(sender),
                ReleaseActivities(pipeline, runner),
                ScheduleActivities(firing),
            ),
            jobs=[
                *jobs_for(
                    common, services, run_recovery, leases, capacity, calls.circuits, channels
                ),
                Job(2, firing.fire_overdue),
                *slack.jobs(services.slack_presses),
                Job(0.5, streamer.start_due),
            ],
            prepare=prepare,
        )
