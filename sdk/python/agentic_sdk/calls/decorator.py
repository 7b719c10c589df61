"""`@governed`, which makes a function ask the orchestrator before it runs."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from functools import partial, wraps
from itertools import count
from typing import Any, TypedDict, TypeVar, Unpack, cast, overload
from weakref import WeakValueDictionary

from pydantic.alias_generators import to_camel

from agentic_sdk.calls.answers import Call, Outcome
from agentic_sdk.calls.client import CallClient
from agentic_sdk.calls.context import CallOptions, current_context, take_admission
from agentic_sdk.calls.exchange import call_error
from agentic_sdk.calls.signatures import ToolSignature
from agentic_sdk.errors import CallRefusedError, ResultUnavailableError
from agentic_sdk.results import JsonObject

F = TypeVar("F", bound=Callable[..., Any])

_DECLARATION = "__agentic_declaration__"
_CALL_OPTIONS = ("wait", "on_waiting", "client")
_functions: WeakValueDictionary[int, Callable[..., Any]] = WeakValueDictionary()
_numbers = count()


class GovernedOptions(TypedDict, total=False):
    name: str
    description: str
    wait: float | None
    on_waiting: Callable[[Call], object] | None
    client: CallClient | None
    # The rest only say how to register the function.
    read_only: bool
    require_approval: bool
    category: str
    risk_level: str
    idempotent: bool
    timeout_seconds: float
    tags: Sequence[str]
    argument_kinds: Mapping[str, Any]
    base_directory: str
    trusted_result: bool


@overload
def governed(function: F, /, **options: Unpack[GovernedOptions]) -> F: ...
@overload
def governed(**options: Unpack[GovernedOptions]) -> Callable[[F], F]: ...
def governed(function: Any = None, /, **options: Unpack[GovernedOptions]) -> Any:
    """Makes the function run only when the orchestrator allows it, with the approved arguments."""
    if unknown := options.keys() - GovernedOptions.__optional_keys__:
        raise TypeError(f"`governed` has no option `{min(unknown)}`.")
    if function is None:
        return partial(governed, **options)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(governed(function.__func__, **options))
    if not (inspect.isroutine(function) or isinstance(function, partial)):
        raise TypeError(
            f"`governed` takes a function, not a {type(function).__name__}. Put it directly above "
            "`def`, below any framework's decorator, and give options by keyword."
        )
    signature = ToolSignature(function, options.get("name"), options.get("description"))
    own = cast(CallOptions, {name: options.get(name) for name in _CALL_OPTIONS})
    current_context(**own)  # Refuses a bad option at once.
    invocation = partial(_Invocation, function, signature, own)

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if take_admission(signature.name):
            return function(*args, **kwargs)
        return invocation(args, kwargs).run()

    @wraps(function)
    async def acall(*args: Any, **kwargs: Any) -> Any:
        if take_admission(signature.name):
            return await function(*args, **kwargs)
        return await invocation(args, kwargs).arun()

    wrapper: Any = acall if inspect.iscoroutinefunction(function) else call
    if "name" in options or isinstance(function, partial):
        wrapper.__name__ = signature.name  # Frameworks name their tool after it.
    setattr(wrapper, _DECLARATION, signature.declaration | _registration(options))
    _functions[next(_numbers)] = wrapper
    return wrapper


def declaration_of(function: object) -> JsonObject | None:
    """Returns what registers a governed function, or None for anything else."""
    if isinstance(function, staticmethod | classmethod):
        function = function.__func__
    return deepcopy(getattr(function, _DECLARATION, None)) if inspect.isroutine(function) else None


def governed_functions() -> list[Callable[..., Any]]:
    """Returns the functions that this process has decorated, in that order."""
    return list(_functions.values())


def _registration(options: Mapping[str, Any]) -> JsonObject:
    others = (*_CALL_OPTIONS, "name", "description", "read_only")
    fields = {to_camel(name): value for name, value in options.items() if name not in others}
    if options.get("read_only") and fields.setdefault("category", "read-only") != "read-only":
        raise TypeError("`read_only` sets the category. Give only one of the two.")
    return fields


class _Invocation:
    def __init__(
        self,
        function: Callable[..., Any],
        signature: ToolSignature,
        own: CallOptions,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ):
        self._function, self._signature = function, signature
        # The block around a call knows better than the definition whether it can wait.
        self._options = own | current_context()
        self._client = self._options.get("client") or CallClient()
        self._is_doubled = hasattr(function, _DECLARATION)
        try:
            self._arguments = signature.bind(args, kwargs)
        except ValueError as error:
            raise self._invalid("The", error) from None

    def run(self) -> Any:
        name, arguments = self._signature.name, self._arguments.json
        return self._returned(
            self._client.run(
                name, arguments, self._execute, admits_inner=self._is_doubled, **self._options
            )
        )

    async def arun(self) -> Any:
        name, arguments = self._signature.name, self._arguments.json
        return self._returned(
            await self._client.arun(
                name, arguments, self._start, admits_inner=self._is_doubled, **self._options
            )
        )

    def _start(self, approved: JsonObject) -> Any:
        try:
            bound = self._signature.approved(self._arguments, approved)
        except ValueError as error:
            raise self._invalid("The edited or redacted", error) from None
        return self._function(*bound.args, **bound.kwargs)

    def _execute(self, approved: JsonObject) -> Any:
        if inspect.iscoroutine(value := self._start(approved)):
            value.close()
            raise TypeError(
                f"The tool {self._signature.name!r} returned a coroutine, which would run after "
                "its call was reported. Put `governed` directly above `async def`."
            )
        return value

    def _returned(self, outcome: Outcome) -> Any:
        if outcome.is_original:
            return outcome.value
        call = outcome.call
        if call.result_error:
            code, detail = call.result_error["code"], call.result_error["message"]
        else:
            try:
                return self._signature.result(outcome.value)
            except ValueError as error:
                code = "unusable_result"
                detail = (
                    f"{call.tool} ran, so do not repeat it. Its stored or redacted result does "
                    f"not fit its return type. {error}"
                )
        fields = {"call_id": call.id, "result": outcome.value}
        raise call_error(ResultUnavailableError, detail, code, call.tool, call.options, **fields)

    def _invalid(self, which: str, error: ValueError) -> CallRefusedError:
        name = self._signature.name
        detail = f"{which} arguments do not fit the signature of {name}. {error}"
        return call_error(CallRefusedError, detail, "invalid_arguments", name, self._options)
