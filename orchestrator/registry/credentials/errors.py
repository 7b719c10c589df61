from orchestrator.domain.errors import Problem


class NoCredential(Problem):
    """It is in no tier, or cannot stand where it is needed. Trying again will not help."""

    status = 404
    default_code = "credential_missing"


class VaultUnavailable(NoCredential):
    """A lower tier is not tried instead: the call would act as someone else."""

    status = 424
    default_code = "vault_unavailable"
