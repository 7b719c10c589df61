"""The Pydantic models of the manifest format, one for each kind of agent."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, model_validator

from orchestrator.domain.errors import Invalid
from orchestrator.domain.flows import ContextMode
from orchestrator.domain.json import Json, JsonObject, Place
from orchestrator.domain.model import Id, Model, Name, Prose, parse_model
from orchestrator.domain.retention import Retention
from orchestrator.domain.runs import TokenLimit
from orchestrator.infra.clients.models import ModelSettings, ModelSpec, TunedModel
from orchestrator.infra.clients.models.media_spec import (
    ImageSettings,
    MediaModel,
    TranscriptionSettings,
)
from orchestrator.registry.manifests.fields import (
    AnyCase,
    ConditionText,
    StateKey,
    Text,
    TextTemplate,
    ValueTemplate,
    Version,
    WrittenShape,
)
from orchestrator.registry.manifests.tools import (
    CalledTool,
    ToolEntry,
    lower_case_kind,
    split_version,
)

MAX_STEPS_IN_A_LIST = 100
DEFAULT_ITERATIONS = 100
_ByKind = Field(discriminator="kind")


class Common(Model):
    id: Id
    name: Name | None = None
    description: Prose | None = None
    input_schema: WrittenShape | None = None
    state_key: StateKey | None = None
    max_steps: int | None = Field(None, ge=1, le=10_000)
    token_budget: TokenLimit | None = None
    timeout_ms: int | None = Field(None, gt=0, le=86_400_000)
    retention: Retention | None = None
    context: Annotated[ContextMode, AnyCase] | None = None
    silent: bool = False


class Example(Model):
    input: Text | JsonObject
    output: Text | JsonObject


class Replies(Model):
    max_per_run: int = Field(50, ge=1, le=1000)


class WritePolicy(Model):
    """An agent's own scope is its user's. No scope lies beneath that, for `descendants` to open."""

    descendants: bool = True
    ancestor_promotion: Annotated[Literal["none", "parent", "ancestors"], AnyCase] = "none"


class Memory(Model):
    kind: Literal["memory"] = "memory"
    mode: Annotated[Literal["read", "read-write"], AnyCase] = "read"
    auto_scan: bool = Field(False, description="Searches for the input before the model is asked.")
    # It is validated as a WritePolicy on saving, so a stored agent with an invalid one still loads.
    write_policy: JsonObject | None = Field(
        None, description="`ancestorPromotion` (none, parent or ancestors) and `descendants`."
    )


class Resources(Model):
    memory: Memory | None = None


class SpawnedByName(Model):
    kind: Literal["ref"]
    agent_id: Id
    version: Version | None = None

    @model_validator(mode="before")
    @classmethod
    def _split_version(cls, body: Json) -> Json:
        return split_version(body, "agentId")


class SpawnedInline(Model):
    kind: Literal["inline"]
    definition: "Manifest"


class Llm(Common):
    kind: Literal["llm"]
    model: TunedModel
    fallbacks: list[TunedModel] = Field([], max_length=8)
    instruction: TextTemplate
    prompt: TextTemplate | None = None
    examples: list[Example] = Field([], max_length=100)
    tools: list[Annotated[ToolEntry, _ByKind, BeforeValidator(lower_case_kind)]] = Field(
        [], max_length=128
    )
    output_schema: WrittenShape | None = None
    skills: list[Name] = Field([], max_length=50)
    spawnable: list[Annotated[SpawnedByName | SpawnedInline, _ByKind]] = Field([], max_length=50)
    handoffs: list[Id] = Field(
        [], max_length=50, description="The agents to which the model may pass the conversation."
    )
    reply: bool | Replies = False
    resources: Resources = Resources()

    @property
    def models(self) -> list[TunedModel]:
        """How the agent uses its tools must not depend on which of its models answers."""
        shared = self.model.model_dump(include={"tool_choice", "parallel_tool_calls"})
        return [
            self.model,
            *(
                each.model_copy(
                    update={k: v for k, v in shared.items() if getattr(each, k) is None}
                )
                for each in self.fallbacks
            ),
        ]

    def with_settings(self, given: JsonObject) -> "Llm":
        """Applies one run's settings to every model. Raises Invalid."""
        settings = parse_model(ModelSettings, given)
        if unused := set(settings.provider_options or ()) - {m.provider for m in self.models}:
            raise Invalid(f"The agent has no model of {min(unused)}. Remove its `providerOptions`.")
        model, *rest = (parse_model(TunedModel, m.with_settings(settings)) for m in self.models)
        return self.model_copy(update={"model": model, "fallbacks": rest})


class _MediaAgent(Common):
    model: MediaModel
    fallbacks: list[MediaModel] = Field([], max_length=8)
    instruction: TextTemplate = ""

    @property
    def models(self) -> list[MediaModel]:
        return [self.model, *self.fallbacks]


class Image(_MediaAgent):
    kind: Literal["image"]
    prompt: TextTemplate | None = Field(None, description="By default, the input.")
    settings: ImageSettings = ImageSettings()


class Transcription(_MediaAgent):
    kind: Literal["transcription"]
    settings: TranscriptionSettings = TranscriptionSettings()


class ToolStep(Common):
    kind: Literal["tool"]
    tool: Annotated[CalledTool, _ByKind, BeforeValidator(lower_case_kind)]


class Approval(Common):
    kind: Literal["approval"]
    approval_policy: Name | None = Field(
        None, description="Without one, the run's user or an administrator answers."
    )
    prompt: TextTemplate | None = Field(None, description="What approvers are asked.")


class Step(Model):
    ref: Id | None = None
    version: Version | None = None
    agent: "Manifest | None" = None
    input: ValueTemplate = None
    state_key: StateKey | None = None
    when: ConditionText | None = None
    context: Annotated[ContextMode, AnyCase] | None = None
    silent: bool = False

    @model_validator(mode="before")
    @classmethod
    def _split_version(cls, body: Json) -> Json:
        return split_version(body, "ref")

    @model_validator(mode="after")
    def _names_one_agent(self) -> Self:
        if (self.ref is None) == (self.agent is None):
            raise ValueError("a step has either `ref` or `agent`")
        return self

    @property
    def name(self) -> str:
        return self.agent.id if self.agent else self.ref or ""

    @property
    def key(self) -> str:
        """The state key under which the step's result is stored."""
        chosen = self.state_key or (self.agent and self.agent.state_key)
        return chosen or re.sub(r"-([a-z])", lambda found: found[1].upper(), self.name)


class GraphStep(Step):
    id: Id | None = Field(None, description="What `needs` calls it; by default, its agent's id.")
    needs: list[Id] = Field([], max_length=MAX_STEPS_IN_A_LIST)

    @property
    def name(self) -> str:
        return self.id or super().name


class Phase(Model):
    label: Name
    share_context: bool = True
    persist: bool = False


class Sequential(Common):
    kind: Literal["sequential"]
    steps: list[Step] = Field(min_length=1, max_length=MAX_STEPS_IN_A_LIST)
    until: ConditionText | None = None
    max_iterations: int = Field(DEFAULT_ITERATIONS, ge=1, le=1000)
    on_max_iterations: Annotated[Literal["fail", "continue"], AnyCase] = "fail"
    output: ValueTemplate = None
    phase: Phase | None = None


class Parallel(Common):
    kind: Literal["parallel"]
    branches: list[Step] = Field(min_length=1, max_length=MAX_STEPS_IN_A_LIST)
    output: ValueTemplate = None

    @property
    def steps(self) -> list[Step]:
        return self.branches


class Graph(Common):
    kind: Literal["graph"]
    steps: list[GraphStep] = Field(min_length=1, max_length=MAX_STEPS_IN_A_LIST)
    output: ValueTemplate = None


Media: TypeAlias = Image | Transcription
Flow: TypeAlias = Sequential | Parallel | Graph
Node: TypeAlias = Llm | Media | ToolStep | Approval | Flow
Manifest: TypeAlias = Annotated[Node, _ByKind, BeforeValidator(lower_case_kind)]

for _model in (SpawnedInline, Llm, Step, GraphStep, Sequential, Parallel, Graph):
    _model.model_rebuild()


def steps_of(node: Node, place: Place = ()) -> Iterator[tuple[Place, Step]]:
    steps: Sequence[Step] = node.steps if isinstance(node, Flow) else ()
    for number, step in enumerate(steps):
        yield (*place, "branches" if isinstance(node, Parallel) else "steps", number), step


def nodes_in(node: Node, place: Place = ()) -> Iterator[tuple[Place, Node]]:
    """Yields the node and its inline agents, each with its path in the manifest."""
    yield place, node
    for its_place, step in steps_of(node, place):
        if step.agent:
            yield from nodes_in(step.agent, (*its_place, "agent"))


def node_at(manifest: Node, step_numbers: Sequence[int]) -> Node | Step:
    """Returns the node that a run executes, or the step if that refers to another agent."""
    node: Node | Step = manifest
    if isinstance(manifest, Sequential) and manifest.phase:
        # A phase keeps scratch history in its run's session, which must not be the user's session.
        node = Sequential(id=manifest.id, kind="sequential", steps=[Step(agent=manifest)])
    for number in step_numbers:
        assert isinstance(node, Flow)
        node = node.steps[number].agent or node.steps[number]
    return node


def custom_models(manifest: Node | None) -> list[ModelSpec]:
    """Returns the models that have a custom `baseUrl`."""
    nodes = (node for _, node in nodes_in(manifest)) if manifest else ()
    return [m for n in nodes if isinstance(n, Llm | Media) for m in n.models if m.base_url]


def custom_model_addresses(manifest: Node | None) -> set[str]:
    return {model.address for model in custom_models(manifest)}
