"""The settings that governed calls take from the thread or task that makes them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, Unpack, cast

from agentic_sdk.calls.answers import Call

if TYPE_CHECKING:
    from agentic_sdk.calls.client import CallClient

T = TypeVar("T")


class CallOptions(TypedDict, total=False):
    """An option that is missing or None is taken from the enclosing `call_context`."""

    key: str | None
    """Calls with the same key, session, tool and arguments are one call. By default it is new."""
    session_id: str | None
    user_message: str | None
    wait: float | None
    """How many seconds to wait for a person. By default there is no limit."""
    on_waiting: Callable[[Call], object] | None
    """Is told once of each `url` at which a person is needed. By default that is logged."""
    client: "CallClient | None"
    working_directory: str | None
    """The base of relative paths in the arguments."""
    hook: bool | None
    """Whether something else may still stop the call, so that no report may come."""


_options: ContextVar[CallOptions] = ContextVar("agentic_call_options")
_admitted: ContextVar[set[str]] = ContextVar("agentic_admitted_tool")


def current_context(**overrides: Unpack[CallOptions]) -> CallOptions:
    if unknown := overrides.keys() - CallOptions.__optional_keys__:
        raise TypeError(f"A governed call has no option `{min(unknown)}`.")
    given: dict[str, Any] = {name: value for name, value in overrides.items() if value is not None}
    if not (isinstance(wait := given.get("wait", 0), int | float) and wait >= 0) or wait is True:
        raise ValueError("`wait` is a number of seconds, from 0. Leave it out to have no limit.")
    for name in ("key", "session_id"):
        if name in given and not (isinstance(given[name], str) and given[name]):
            raise ValueError(f"`{name}` must be a string that is not empty.")
    return cast(CallOptions, {**_options.get({}), **given})


@contextmanager
def call_context(**options: Unpack[CallOptions]) -> Iterator[None]:
    """Sets options for the governed calls in the block, and in the tasks that it starts."""
    with _set(_options, current_context(**options)):
        yield


@contextmanager
def inside(call: Call) -> Iterator[None]:
    """Calls that a running function makes share its session, but are calls of their own."""
    with _set(_options, cast(CallOptions, {**call.options, "key": None, "hook": None})):
        yield


@contextmanager
def already_governed(tool: str) -> Iterator[None]:
    """Lets one call of the governed function of this name run without asking again."""
    admitted = {tool}
    try:
        with _set(_admitted, admitted):
            yield
    finally:
        admitted.clear()  # A task that outlives the block has a reference to it.


def take_admission(tool: str) -> bool:
    try:
        _admitted.get().remove(tool)
    except LookupError:
        return False
    return True


@contextmanager
def _set(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        with suppress(ValueError):  # A framework's callbacks may leave the block in another task.
            variable.reset(token)
