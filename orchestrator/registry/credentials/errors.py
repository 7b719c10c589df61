"""Errors from resolving a credential."""

from orchestrator.domain.errors import Problem


class NoCredential(Problem):
    """A credential is missing, or is unusable where it is needed. Retrying will not help."""

    status = 404
    default_code = "credential_missing"


class VaultUnavailable(NoCredential):
    """Vault failed. Lower tiers are not tried, because the call would act as someone else."""

    status = 424
    default_code = "vault_unavailable"
