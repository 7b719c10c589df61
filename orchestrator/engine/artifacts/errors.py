"""The errors of artifacts."""

from orchestrator.domain.errors import NotFound, Problem


class StorageUnavailable(Problem):
    status = 503
    default_code = "storage_unavailable"


class UploadStalled(Problem):
    status = 408
    default_code = "upload_stalled"


def no_such_artifact(id: str) -> NotFound:
    return NotFound(
        f"You have no artifact with the id {id[:100]!r}. It may have expired or been deleted.",
        code="artifact_not_found",
    )
