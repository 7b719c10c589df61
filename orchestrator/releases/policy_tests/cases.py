"""The format of an item under `tests` in a configuration file."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AwareDatetime, BeforeValidator, Field

from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.model import Id, Model, Name, Prose
from orchestrator.domain.workspace import Workspace


def _written_out(time: Json) -> Json:
    """Pydantic would read a number as seconds since 1970."""
    if not isinstance(time, str) or "-" not in time:
        raise ValueError("write a date, a time and an offset, such as 2030-01-07T09:30:00+01:00")
    return time


class EarlierCall(Model):
    """A call that succeeded earlier in the session."""

    tool: Name = Field(description="The tool's name.")
    arguments: JsonObject = Field({}, description="The call's arguments.")
    result: Json = Field(description="The tool's text, or its structured result.")


class PolicyCase(Model):
    """A test names a call, and what must be decided about it. `orchestrator apply` skips tests."""

    name: Name = Field(description="The test's name in the report.")
    agent: Name = Field(description="The agent that calls.")
    tool: Name = Field(description="The tool that it calls.")
    arguments: JsonObject = Field({}, description="The call's arguments.")
    expect: Literal["allow", "deny", "ask"] = Field(
        description="The decision that the rules must reach."
    )
    policy: Name | None = Field(None, description="A policy that must be among those that decide.")
    approval_policy: Name | None = Field(None, description="An approval policy that must be asked.")
    error: Literal["denied", "blocked", "invalid_arguments"] | None = Field(
        None, description="The code of the denial. By default `denied` or `blocked`."
    )
    user: Id | None = Field(
        None, description="The run's user. By default, somebody whom no rule names."
    )
    groups: list[Name] | None = Field(
        None, max_length=100, description="By default, the user's groups in the files."
    )
    delegated_by: list[Name] = Field(
        [], max_length=10, description="The agents that delegated to this one, root first."
    )
    time: Annotated[AwareDatetime, BeforeValidator(_written_out)] | None = Field(
        None, description="Such as 2030-01-07T09:30:00+01:00. Needed if a rule reads the time."
    )
    totals: dict[str, Annotated[Decimal, Field(ge=0, lt=10**14, decimal_places=4)]] = Field(
        {}, description="Each total before this call, which is added to it. By default 0."
    )
    user_message: Prose | None = Field(
        None, description="What the user wrote, for `context.untrustedArgs`."
    )
    earlier_calls: list[EarlierCall] = Field(
        [], max_length=100, description="For `context.untrustedArgs`. They add to no total."
    )
    services: dict[Name, Literal["allow", "deny", "ask"]] = Field(
        {}, description="What each guardrail that asks an outside service answers."
    )
    working_directory: Prose | None = Field(
        None, description="Where relative paths start, for a tool that runs in the caller."
    )
    workspace: Workspace | None = Field(
        None, description="The caller's folders, for `context.files`."
    )
