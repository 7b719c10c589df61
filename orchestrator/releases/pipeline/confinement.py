"""Builds the Docker configuration of an agent's container: unprivileged, with resource limits."""

from collections.abc import Mapping

from orchestrator.domain.json import JsonObject
from orchestrator.registry.agents.container import ContainerSpec
from orchestrator.registry.agents.tables import AgentVersion


def of(
    version: AgentVersion, spec: ContainerSpec, env: Mapping[str, str], network: str | None
) -> JsonObject:
    port, memory = f"{spec.port}/tcp", spec.memory_mb * 2**20
    variables = {"HOME": "/tmp", **env, "AGENTIC_HOST": "0.0.0.0", "AGENTIC_PORT": spec.port}
    on_loopback = {"PortBindings": {port: [{"HostIp": "127.0.0.1", "HostPort": ""}]}}
    return {
        "Image": spec.image,
        "User": "10001:10001",
        "Env": [f"{name}={value}" for name, value in variables.items()],
        "ExposedPorts": {port: {}},
        "Labels": {
            "orchestrator.tenant": version.tenant_id,
            "orchestrator.agent": version.agent_id,
            "orchestrator.version": str(version.version),
        },
        "HostConfig": {
            "CapDrop": ["ALL"],
            "SecurityOpt": ["no-new-privileges"],
            "ReadonlyRootfs": True,
            "Tmpfs": {"/tmp": "size=64m"},
            "Memory": memory,
            "MemorySwap": memory,
            "NanoCpus": round(spec.cpus * 10**9),
            "PidsLimit": 256,
            "Init": True,
            "LogConfig": {"Type": "local"},
            "RestartPolicy": {"Name": "unless-stopped"},
            **({"NetworkMode": network} if network else on_loopback),
        },
    }
