"""The API client. Each area of the API is a base class in its own module."""

from agentic_sdk.client.artifacts import Artifacts, artifact_part
from agentic_sdk.client.attached import AttachedRuns
from agentic_sdk.client.audit import Audit
from agentic_sdk.client.configuration import Configuration
from agentic_sdk.client.evaluations import Evaluations
from agentic_sdk.client.imports import Imports
from agentic_sdk.client.releases import Releases

__all__ = ["PlatformClient", "artifact_part"]


class PlatformClient(Configuration, Imports, AttachedRuns, Artifacts, Audit, Releases, Evaluations):
    """Use it as `async with PlatformClient("http://localhost:4000", token=...) as client`."""
