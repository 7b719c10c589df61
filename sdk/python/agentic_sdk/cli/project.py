"""Loads `agentic.yaml`, which says how to start, reach and release an agent."""

from pathlib import Path
from typing import Annotated

import typer
from pydantic import Field, HttpUrl, JsonValue, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from agentic_sdk.cli.output import CommandError
from agentic_sdk.wire import Model

FILE = Path("agentic.yaml")
MAX_BYTES = 2**16

Url = Annotated[
    str | None, typer.Option("--url", help="The agent's address, in place of agentic.yaml's.")
]


class ToolServer(Model):
    name: str
    url: HttpUrl
    entry: Path | None = None


class ContainerSettings(Model):
    port: int | None = None
    env: dict[str, str] | None = None
    memory_mb: int | None = None
    cpus: float | None = Field(None, allow_inf_nan=False)


class Project(Model):
    name: str | None = None
    entry: Path = Path("agent.py")
    port: int = Field(8000, ge=1, le=65535)
    url: HttpUrl | None = None
    mcp_servers: list[ToolServer] = []
    registry: str | None = None
    dockerfile: Path = Path("Dockerfile")
    container: ContainerSettings = ContainerSettings()
    manifest: Path | None = None
    pipeline_config: dict[str, JsonValue] | None = None

    def address(self, given: str | None = None) -> str:
        return str(given or self.url or f"http://127.0.0.1:{self.port}").rstrip("/")


def load(*, required: bool = True) -> Project:
    if not FILE.exists():
        if not required:
            return Project()
        raise CommandError(
            f"There is no {FILE} here. Go to your agent's folder, or make one with "
            "`agentic init NAME`.",
            "no_project",
        )
    try:
        return Project.model_validate(_settings())
    except ValidationError as error:
        raise CommandError(f"{FILE}: {describe_first_error(error)}", "invalid_file") from None


def describe_first_error(error: ValidationError) -> str:
    fault = error.errors()[0]
    place = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        return f"`{place}` is not a known key. Check its spelling and letter case."
    return f"`{place}`: {fault['msg']}."


def _settings() -> dict[object, object]:
    line = ""
    try:
        with FILE.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            problem = f"It is larger than {MAX_BYTES // 2**10} KiB."
        elif isinstance(found := YAML(typ="safe", pure=True).load(content), dict | None):
            return {key: value for key, value in (found or {}).items() if value is not None}
        else:
            problem = "It must hold keys, such as `entry: agent.py`."
    except OSError as error:
        problem = f"{error.strerror}."
    except MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}"
        tab = "'\\t'" in error.problem
        problem = f"This is not valid YAML: {'indent with spaces' if tab else error.problem}."
    except (YAMLError, ValueError, TypeError, RecursionError):
        problem = "This is not valid YAML. Save it as plain UTF-8 text."
    raise CommandError(f"{FILE}{line}: {problem}", "invalid_file")
