"""The guardrail resource, and the choice of which guardrails apply to some content."""

from collections.abc import Iterable, Sequence

from pydantic.alias_generators import to_camel

from orchestrator.domain.errors import Invalid
from orchestrator.domain.guardrails import Stage
from orchestrator.domain.principals import Role
from orchestrator.governance.guardrails import detectors
from orchestrator.governance.guardrails.tables import Guardrail, GuardrailSpec
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.fields import refuse_signing_headers
from orchestrator.infra.resources.resource import Resource, get_referenced, require_room
from orchestrator.infra.resources.tables import ResourceRow
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.tools.built_in import BUILT_IN
from orchestrator.registry.tools.tables import Tool

MAX_GUARDRAILS = 100

_DETECTORS_OF = {
    "kinds": ["personal-data"],
    "phone_regions": ["personal-data"],
    "patterns": ["patterns"],
    "max_characters": ["size"],
    "url": ["classifier", "service"],
    "headers": ["classifier", "service"],
    "secret": ["service"],
    "timeout_seconds": ["classifier", "service"],
}
_REQUIRED = ("patterns", "max_characters", "url", "secret")


def applicable_guardrails(
    guardrails: Iterable[Guardrail], stage: Stage, chain: Sequence[str], tool: str | None = None
) -> list[Guardrail]:
    """An agent's guardrails also apply to every agent that it delegates to."""
    return [
        each
        for each in guardrails
        if stage in each.spec.stages
        and (not each.spec.agents or not set(each.spec.agents).isdisjoint(chain))
        and (not each.spec.tools or tool is None or tool in each.spec.tools)
    ]


class Guardrails(Resource[GuardrailSpec, Guardrail]):
    name = "guardrails"
    noun = "guardrail"
    spec = GuardrailSpec
    table = Guardrail
    restricts = True
    readers = (Role.AUDITOR,)
    secret_fields = ("headers", "secret")
    address_fields = ("url",)
    mentions = {"agents": "agents", "tools": "tools", "approval_policy": "approvalPolicies"}

    def __init__(self, approval_policies: type[ResourceRow]):
        self._approval_policies = approval_policies

    async def resolve(self, change: Change, spec: GuardrailSpec) -> GuardrailSpec:
        # An empty value means the same as none, so it must not tie the guardrail to a detector.
        spec = spec.model_copy(
            update={"headers": spec.headers or None, "kinds": spec.kinds or None}
        )
        if spec.detector == "service" and spec.stages == list(Stage):  # The default.
            spec = spec.model_copy(update={"stages": [Stage.ARGUMENTS]})
        _validate(spec)
        agents = [(await get_referenced(change, Agent, "agent", each)).id for each in spec.agents]
        tools = [
            each if each in BUILT_IN else (await get_referenced(change, Tool, "tool", each)).key
            for each in spec.tools
        ]
        policy = spec.approval_policy and await get_referenced(
            change, self._approval_policies, "approval policy", spec.approval_policy
        )
        return spec.model_copy(
            update={
                "agents": agents,
                "tools": tools,
                "approval_policy": policy.key if policy else None,
                "stages": [stage for stage in Stage if stage in spec.stages],
            }
        )

    async def saving(self, change: Change, row: Guardrail, before: GuardrailSpec | None) -> None:
        if before is None:
            await require_room(change, Guardrail, MAX_GUARDRAILS, "guardrails")


def _validate(spec: GuardrailSpec) -> None:
    for field, users in _DETECTORS_OF.items():
        name, is_given = to_camel(field), getattr(spec, field) is not None
        if is_given and spec.detector not in users:
            message = f"`{name}` is for the detector {' or '.join(users)}. Remove it."
            raise Invalid(message, place=[name])
        if not is_given and spec.detector in users and field in _REQUIRED:
            raise Invalid(f"The detector {spec.detector} needs `{name}`.", place=[name])
    if spec.detector == "service":
        _validate_service(spec)
    elif (spec.action == "ask") != bool(spec.approval_policy):
        raise Invalid(
            "The action `ask` needs an `approvalPolicy`, and no other action takes one.",
            place=["approvalPolicy"],
        )
    if spec.detector == "size" and spec.action == "redact":
        raise Invalid("A size cannot be redacted. Choose block, ask or log.", place=["action"])
    if spec.tools and {Stage.INPUT, Stage.OUTPUT} & set(spec.stages):
        raise Invalid("With `tools`, set `stages` to arguments, results or both.", place=["stages"])
    for number, pattern in enumerate(spec.patterns or ()):
        if complaint := detectors.pattern_error(pattern):
            raise Invalid(f"The pattern {pattern!r} {complaint}", place=["patterns", number])
    for region in spec.phone_regions or ():
        if not detectors.is_region(region):
            raise Invalid(
                f"{region!r} is no country code. Use two letters, such as US, GB or DE.",
                place=["phoneRegions"],
            )


def _validate_service(spec: GuardrailSpec) -> None:
    if set(spec.stages) != {Stage.ARGUMENTS}:
        raise Invalid("A service is asked only about calls. Remove `stages`.", place=["stages"])
    if spec.action not in ("block", "log"):
        raise Invalid(
            "A service's answer decides what happens. Remove `action`, or set it to log.",
            place=["action"],
        )
    refuse_signing_headers(spec.headers)
