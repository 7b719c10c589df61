"""Builds the stages of a release, and the hosting of agents' containers."""

from contextlib import AsyncExitStack
from pathlib import Path

from orchestrator.domain.json import JsonObject
from orchestrator.domain.temporal import ReleaseStage
from orchestrator.engine.provisioning.readiness import Readiness
from orchestrator.infra.clients.docker import Engine, engine_client
from orchestrator.infra.clients.docker_logins import DockerLogins
from orchestrator.releases.evaluations.evaluations import Evaluations
from orchestrator.releases.pipeline.canary import CanaryStage
from orchestrator.releases.pipeline.containers import Containers, HostingSettings
from orchestrator.releases.pipeline.dry_runs import DryRunStages
from orchestrator.releases.pipeline.runner import Stage, promotion
from orchestrator.releases.pipeline.sign_off import SignOffStages
from orchestrator_cli.settings import Settings, StartupError
from orchestrator_cli.wiring.common import Common


def stages_for(
    common: Common, containers: Containers, evaluations: Evaluations, readiness: Readiness
) -> dict[ReleaseStage, Stage]:
    rehearsals = DryRunStages(common.database, evaluations, readiness)
    sign_offs = SignOffStages(common.database, common.lifecycle, common.keyring)
    return {
        ReleaseStage.START: containers.start_stage,
        ReleaseStage.CONTRACT_CHECK: rehearsals.contract_check,
        ReleaseStage.EVALUATION: rehearsals.evaluation,
        ReleaseStage.BEHAVIOR_CHECK: rehearsals.behavior_check,
        ReleaseStage.SIGN_OFF: sign_offs.sign_off,
        ReleaseStage.AUTHORISATION: sign_offs.authorisation,
        ReleaseStage.CANARY: CanaryStage(common.database).canary,
        ReleaseStage.PROMOTION: promotion,
    }


async def hosting_of(
    settings: Settings, public_url: str, public_keys: JsonObject, stack: AsyncExitStack
) -> HostingSettings | None:
    """Reads the Docker settings for agents' containers. Returns None if there is no Docker host."""
    if settings.docker_host is None:
        return None
    listed = settings.required("docker_registries", "ghcr.io/my-org").split(",")
    return HostingSettings(
        engine=Engine(await stack.enter_async_context(engine_client(settings.docker_host))),
        registries=[entry.strip().rstrip("/").lower() for entry in listed if entry.strip()],
        logins=_registry_logins(settings.docker_config),
        network=settings.docker_network,
        keep_seconds=settings.docker_keep_seconds,
        public_url=public_url,
        public_keys=public_keys,
    )


def _registry_logins(config: Path | None) -> DockerLogins:
    try:
        return DockerLogins.model_validate_json(config.read_bytes() if config else b"{}")
    except (OSError, ValueError):
        raise StartupError(
            "ORCHESTRATOR_DOCKER_CONFIG is not usable: it must be a config.json as `docker login` "
            "writes it."
        ) from None
