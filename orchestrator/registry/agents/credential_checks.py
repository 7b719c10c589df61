"""Checks that a version is not sent credentials that have been withdrawn from the live agent."""

from orchestrator.domain.json import digest
from orchestrator.domain.principals import Principal
from orchestrator.infra.keyring import Keyring
from orchestrator.infra.templates import Path, paths_in
from orchestrator.registry.agents.tables import Agent, AgentSpec, AgentVersion
from orchestrator.registry.manifests.format import custom_models


def model_keys(spec: AgentSpec) -> set[tuple[str, str]]:
    """Returns (credential, address) pairs. An address is trusted only with its provider's key."""
    models = custom_models(spec.manifest)
    return {(m.key_name, m.address) for m in models if m.address in spec.key_addresses}


def uses_withdrawn_credential(version: AgentVersion, live: Agent, keyring: Keyring) -> bool:
    """Whether the version's headers or container get a credential that the live agent's do not."""
    return not _credential_destinations(version, keyring) <= _credential_destinations(live, keyring)


def require_right_to_run(
    actor: Principal, version: AgentVersion, live: Agent, keyring: Keyring
) -> None:
    if uses_withdrawn_credential(version, live, keyring) or model_keys(version.spec) - model_keys(
        live.spec
    ):
        actor.require(
            to=f"run version {version.version}, which sends a credential where the live one "
            "does not,"
        )


def _credential_destinations(
    agent: Agent | AgentVersion, keyring: Keyring
) -> set[tuple[Path, str]]:
    container, headers = agent.spec.container, keyring.unseal(agent.secrets).get("headers")
    places = {digest(container.dump())} if container else agent.spec.addresses
    paths = paths_in([headers, container and container.env])
    return {(path, place) for path in paths for place in places}
