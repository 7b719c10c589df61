"""What a caller says about the machine on which its tools run."""

from typing import Annotated

from pydantic import Field, StringConstraints

from orchestrator.domain.model import Model

_Path = Annotated[str, StringConstraints(min_length=1, max_length=4096)]
_Paths = Annotated[list[_Path], Field(max_length=100)]


class Workspace(Model):
    """Absolute paths on the caller's machine, from which `context.files` is worked out."""

    project: _Path = Field(
        description="The project's folder. It stays the same when the working directory changes."
    )
    home: _Path = Field(description="The user's home folder.")
    private: _Paths = Field(
        [], description="Files and folders that hold the orchestrator's data and keys."
    )
    settings: _Paths = Field(
        [], description="Files and folders that decide whether the caller asks at all."
    )
    secrets: _Paths = Field(
        [], description="Secret files in the project, which a search of their folder would read."
    )
    ignored_secrets: _Paths = Field(
        [], description="Secret files that git ignores, which most search tools skip."
    )
    links: Annotated[dict[_Path, _Path], Field(max_length=100)] = Field(
        {},
        description="Paths that go through a symbolic link, each with the path that it leads to.",
    )
