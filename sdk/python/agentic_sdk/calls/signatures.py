"""Describes a function as a tool, and converts its arguments and its result from and to JSON."""

import copy
import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Annotated, Any, Optional, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic_core import to_json

from agentic_sdk.calls.injected import is_injected
from agentic_sdk.calls.json_values import argument_json, canonical, unseen_fields
from agentic_sdk.client.local_tools import declaration
from agentic_sdk.results import JsonObject


@dataclass(frozen=True)
class Arguments:
    """One call's arguments. They are copies, so nobody can change them while the call waits."""

    bound: inspect.BoundArguments
    json: JsonObject


class ToolSignature:
    def __init__(
        self, function: Callable[..., Any], name: str | None = None, description: str | None = None
    ):
        """Raises a TypeError that names the parameter which cannot be described."""
        self._defined = inspect.unwrap(function.func if isinstance(function, partial) else function)
        self.name: str = name or getattr(self._defined, "__name__", "")
        if not self.name or self.name == "<lambda>":
            raise TypeError("This function has no name. Define it with `def`, or pass `name`.")
        if inspect.isgeneratorfunction(self._defined) or inspect.isasyncgenfunction(self._defined):
            raise TypeError(
                f"The tool {self.name!r} is a generator, whose body would run after its call was "
                "reported. Return a list instead."
            )
        self._signature = inspect.signature(function)
        fields = {}
        for number, parameter in enumerate(self._signature.parameters.values()):
            hint = self._resolved(parameter.annotation)
            is_receiver = number == 0 and parameter.name in ("self", "cls")
            if not (is_receiver or is_injected(parameter, hint)):
                fields[parameter.name] = self._field(parameter, hint)
        self._model = _model(fields)
        # Each parameter's name, with its field in the model and its name in JSON.
        self._names = {
            name: (field, info.serialization_alias or name)
            for name, (field, info) in zip(fields, self._model.model_fields.items(), strict=True)
        }
        schema = self._model.model_json_schema()
        del schema["title"]
        self.declaration = declaration(self.name, function, schema)
        if description is not None:
            self.declaration["description"] = description

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
        """Raises TypeError if the call does not fit the signature, and else ValueError."""
        bound = self._signature.bind(*args, **kwargs)
        given = {
            key: bound.arguments[name]
            for name, (_, key) in self._names.items()
            if name in bound.arguments
        }
        values = _validated(self._model.model_validate, given)
        bound.apply_defaults()
        sent = {}
        for name, (field, key) in self._names.items():
            try:
                value = bound.arguments[name] = copy.deepcopy(getattr(values, field))
                setattr(values, field, value)
                dump = partial(values.model_dump, include={field}, by_alias=True, round_trip=True)
                dumped = dump()[key]
                sent[key] = argument_json(dumped, dump(mode="json")[key])
                unseen = next(unseen_fields(value, dumped), None)
            except (TypeError, ValueError, RecursionError) as error:
                raise ValueError(f"{key}: It has no JSON form ({_cause(error)}).") from None
            if unseen:
                raise ValueError(
                    f"{key}: No rule or approver would see its `{unseen}`. Make that an ordinary "
                    "field of the declared type, or leave it out."
                )
        return Arguments(bound, sent)

    def approved(self, asked: Arguments, answer: JsonObject) -> inspect.BoundArguments:
        """Applies an approver's or a guardrail's changes. Raises ValueError if they do not fit."""
        if canonical(answer) != canonical(asked.json):
            values = _validated(self._model.model_validate_json, json.dumps(answer))
            for name, (field, key) in self._names.items():
                if key not in answer or canonical(answer[key]) != canonical(asked.json[key]):
                    asked.bound.arguments[name] = getattr(values, field)
        return asked.bound

    def result(self, stored: Any) -> Any:
        """Converts JSON to the return type. Raises ValueError if that cannot be done."""
        return _validated(self._returns.validate_json, json.dumps(stored))

    @cached_property
    def _returns(self) -> TypeAdapter[Any]:
        # Resolved late, because a method may return its own class.
        hint = self._resolved(self._signature.return_annotation)
        try:
            adapter: TypeAdapter[Any] = TypeAdapter(hint)
            if _has(adapter.json_schema(), "writeOnly", True):
                raise ValueError("a secret is stored masked")
        except Exception as error:
            raise ValueError(f"JSON cannot describe it ({_cause(error)}).") from None
        return adapter

    def _resolved(self, annotation: Any) -> Any:
        """Resolves one annotation, so that a failure concerns one parameter. That gives text."""
        if annotation is inspect.Parameter.empty:
            return Any
        holder = SimpleNamespace(__annotations__={"hint": annotation})
        names = getattr(self._defined, "__globals__", {})
        try:
            return get_type_hints(holder, names, include_extras=True)["hint"]
        except (NameError, AttributeError, TypeError, SyntaxError):
            return str(annotation)

    def _field(self, parameter: inspect.Parameter, hint: Any) -> tuple[Any, Any]:
        def refusal(why: str) -> TypeError:
            return TypeError(f"The parameter `{parameter.name}` of the tool {self.name!r} {why}")

        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise refusal("takes any number of arguments. Name each, or take a list or a dict.")
        if isinstance(hint, str):
            raise refusal(f"has the unknown type {hint}. Define that earlier in the module.")
        default = ... if parameter.default is parameter.empty else parameter.default
        field = (Optional[hint] if default is None else hint, default)  # noqa: UP045
        try:
            if not (default is ... or isinstance(default, FieldInfo)):
                to_json(default)
            model = _model({parameter.name: field})
            schema = model.model_json_schema()
        except Exception as error:
            raise refusal(
                f"cannot be described in JSON ({_cause(error)}). Use plain types, dataclasses or "
                "models, and keep objects such as connections in `self` or a closure."
            ) from None
        if _has(schema, "writeOnly", True):
            raise refusal("holds a secret, which no approver may see. Read it in the function.")
        if _has(TypeAdapter(model).core_schema, "type", "generator"):
            raise refusal("can be read only once. Declare it as a list.")
        (info,) = model.model_fields.values()
        if info.validation_alias != info.serialization_alias or info.exclude:
            raise refusal("is excluded or has two names. Give it at most one `alias`.")
        return field


def _model(fields: dict[str, tuple[Any, Any]]) -> type[BaseModel]:
    # The fields are numbered, because a parameter may be named like an attribute of BaseModel.
    definitions: dict[str, Any] = {
        f"field{number}": (Annotated[hint, Field(alias=name, validate_default=True)], default)
        for number, (name, (hint, default)) in enumerate(fields.items())
    }
    return create_model("Arguments", __config__=ConfigDict(extra="forbid"), **definitions)


def _validated(validate: Callable[[Any], Any], value: Any) -> Any:
    try:
        return validate(value)
    except ValidationError as error:
        # Pydantic's own message quotes the values.
        faults = [(".".join(map(str, each["loc"])), each["msg"]) for each in error.errors()[:5]]
        text = " ".join(f"{place}: {fault}." if place else f"{fault}." for place, fault in faults)
        raise ValueError(text) from None


def _has(schema: Any, key: str, value: object) -> bool:
    if isinstance(schema, dict):
        return schema.get(key) == value or _has(list(schema.values()), key, value)
    return isinstance(schema, list) and any(_has(each, key, value) for each in schema)


def _cause(error: Exception) -> str:
    return str(error).partition("\n")[0].partition(". ")[0]
