"""The agent resource, and finding an agent that a caller may see or change."""

from collections.abc import Awaitable, Callable, Collection

from sqlalchemy import ColumnElement, select, true
from sqlalchemy.orm import InstrumentedAttribute

from orchestrator.domain.errors import Conflict, Forbidden, Invalid, NotFound
from orchestrator.domain.json import JsonObject, digest
from orchestrator.domain.principals import Principal, Role
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import Resource, Standing, find, get_referenced
from orchestrator.infra.templates import paths_in
from orchestrator.registry.agents import address_review, allowed_users, credential_checks, versions
from orchestrator.registry.agents.tables import Agent, AgentSpec, Deployment
from orchestrator.registry.manifests.format import custom_model_addresses
from orchestrator.registry.manifests.validation import validate_manifest

_SHOWN_TO_ALL = ("name", "description", "riskClassification")
_UNREVIEWED = "unreviewedAddresses"
_CONFIG_SHOWN_TO_ALL = ("suggestedPrompts", "capabilities")


class AgentStanding(Standing):
    version: int
    has_address: bool
    """Whether the agent can be run. It is shown even to users who cannot see its address."""
    version_history: list[Deployment] | None = None
    canary_version: int | None = None


class Agents(Resource[AgentSpec, Agent]):
    name = "agents"
    noun = "agent"
    spec = AgentSpec
    table = Agent
    standing = AgentStanding
    readers = tuple(Role)
    developers_write = True
    secret_fields = ("headers",)
    credential_fields = ("headers",)
    address_fields = ("ag_ui_url", "a2a_url", "container")
    mentions = {"allowed_users.users": "users"}

    def __init__(
        self,
        *is_relied_on: Callable[[Tx, Agent], Awaitable[bool]],
        before_change: Callable[[Change, Agent], Awaitable[None]],
    ):
        """While any `is_relied_on` is true, a developer needs approval to change guarded fields."""
        self._is_relied_on = is_relied_on
        self._before_change = before_change

    def visible_to(self, reader: Principal) -> ColumnElement[bool]:
        return allowed_users.listed_for(reader)

    async def resolve(self, change: Change, spec: AgentSpec) -> AgentSpec:
        if sum(map(bool, (spec.manifest, spec.container, spec.ag_ui_url or spec.a2a_url))) > 1:
            raise Invalid("An agent has an address, a `manifest` or a `container`. Keep one.")
        if spec.manifest:
            validate_manifest(spec.manifest)
        if not change.actor.is_admin:
            row = await change.tx.get(Agent, (change.tenant_id, spec.id or ""))
            if spec.key_addresses and (
                not row
                or credential_checks.model_keys(spec) - credential_checks.model_keys(row.spec)
            ):
                change.actor.require(to="choose where a model's key is sent")
            if spec.trust_user_message and not (row and row.spec.trust_user_message):
                change.actor.require(to="set `trustUserMessage`")
            # A developer's `apply` file omits this field, which must not count as a change.
            unreviewed = row.spec.unreviewed_addresses if row else []
            spec = spec.model_copy(update={"unreviewed_addresses": unreviewed})
        return spec.model_copy(update={"headers": spec.headers or None})

    def require_right_to_credentials(
        self, actor: Principal, spec: AgentSpec, changed: Collection[str]
    ) -> None:
        super().require_right_to_credentials(actor, spec, changed)
        if "container" in changed and spec.container and paths_in(spec.container.env):
            actor.require(to="choose where a credential is sent, as this container would,")
        if "key_addresses" in changed and spec.key_addresses:
            actor.require(to="choose where a model's key is sent")

    async def guarded_fields(self, change: Change, row: Agent) -> Collection[str]:
        for holds in self._is_relied_on:
            if await holds(change.tx, row):
                return (
                    *self.address_fields,
                    "manifest",
                    "risk_classification",
                    "retention",
                    "allowed_users",
                    "tags",
                )
        # Policies that read tags apply to every agent, whatever it has been granted.
        return ("tags",)

    def is_harmless(self, field: str, before: AgentSpec, spec: AgentSpec) -> bool:
        """Authors may narrow `allowedUsers`, and edit a manifest if its models' addresses stay."""
        if field == "allowed_users":
            return allowed_users.is_narrowed(before, spec)
        stays = (before.addresses, before.protocols) == (spec.addresses, spec.protocols)
        return field == "manifest" and stays

    async def fields_to_review(
        self, change: Change, before: AgentSpec, spec: AgentSpec
    ) -> Collection[str]:
        changed = [f for f in AgentSpec.model_fields if getattr(before, f) != getattr(spec, f)]
        is_private = address_review.awaiting_approval(
            address_review.mark_unreviewed(spec, before, change.actor)
        )
        if before.sign_off:
            if "headers" in changed:  # A requested change is not stored encrypted.
                raise Conflict(
                    "This agent has a `signOff`, so change its `headers` in a release.",
                    code="sign_off_required",
                )
            return changed
        # A runnable agent keeps its old address until approval. Any other just cannot run yet.
        if before.protocols and set(is_private) - before.urls:
            return [field for field in changed if field in (*self.address_fields, "manifest")]
        return ()

    async def require_deletable(self, change: Change, row: Agent) -> None:
        if row.spec.sign_off:
            change.actor.require(to="delete an agent that has a `signOff`")

    async def saving(self, change: Change, row: Agent, before: AgentSpec | None) -> None:
        if before:
            await self._before_change(change, row)
        elif row.spec.tags and not change.actor.is_admin:
            _request_tags(change, row)
        await _review_addresses(change, row, before)
        is_rewritten = before and before.manifest != row.spec.manifest
        if row.awaited and is_rewritten and not change.actor.is_admin:
            # An administrator's import does not authorise what a developer writes later.
            row.awaited = row.awaited.model_copy(update={"by": change.actor.id})
        version = await versions.add(change.tx, row, row.spec, row.secrets, change.actor.id)
        versions.make_live(row, version.version, change.actor.id)

    def audited(self, row: Agent) -> JsonObject:
        free_form = ("config", _UNREVIEWED)
        kept = {k: v for k, v in super().audited(row).items() if k not in free_form}
        if manifest := kept.get("manifest"):
            addresses = sorted(custom_model_addresses(row.spec.manifest))
            kept["manifest"] = {"digest": digest(manifest), "addresses": addresses}
        return kept | {"version": row.version}

    def shown(self, row: Agent, reader: Principal) -> JsonObject:
        body = row.spec.dump() | {
            "versionHistory": [entry.dump() for entry in row.history],
            "canaryVersion": row.canary.version if row.canary else None,
        }
        if not reader.can_read_all and row.owner_id != reader.id:
            config = {k: v for k, v in row.spec.config.items() if k in _CONFIG_SHOWN_TO_ALL}
            body = {k: v for k, v in body.items() if k in _SHOWN_TO_ALL} | {"config": config}
        has_address = bool(row.spec.protocols)
        return body | {"version": row.version, "hasAddress": has_address}


def _request_tags(change: Change, row: Agent) -> None:
    """A developer's new agent is active at once, but its tags need approval."""
    row.requested_change = {"tags": row.spec.tags}
    row.spec = row.spec.model_copy(update={"tags": []})
    change.warnings.append(
        f"The tags of the agent {row.id!r} wait for an administrator's approval: "
        f"POST /api/agents/{row.id}/approve"
    )


async def _review_addresses(change: Change, row: Agent, before: AgentSpec | None) -> None:
    row.spec = address_review.mark_unreviewed(row.spec, before, change.actor)
    if before:
        reviewed = row.spec.urls - set(row.spec.unreviewed_addresses)
        await address_review.approve(change.tx, row, reviewed & {*before.unreviewed_addresses})
    request = {k: v for k, v in (row.requested_change or {}).items() if k != _UNREVIEWED}
    if address_review.awaiting_approval(row.spec):
        request[_UNREVIEWED] = []
        change.warnings.append(
            f"The loopback or private address of the agent {row.id!r} waits for an "
            f"administrator's approval: POST /api/agents/{row.id}/approve"
        )
    row.requested_change = request or None


def of_own_agents(reader: Principal, agent_id: InstrumentedAttribute[str]) -> ColumnElement[bool]:
    own = select(Agent.id).filter_by(tenant_id=reader.tenant_id, owner_id=reader.id)
    return true() if reader.can_read_all else agent_id.in_(own)


async def named_agent(tx: Tx, actor: Principal, reference: str) -> Agent:
    """Returns an agent that the actor may use, owns or audits."""
    agent = await existing_agent(tx, actor, reference)
    if not actor.can_read_all and agent.owner_id != actor.id:
        allowed_users.require(actor, agent)
    return agent


async def existing_agent(tx: Tx, actor: Principal, reference: str) -> Agent:
    agent = await tx.get(Agent, (actor.tenant_id, reference)) or await tx.find(
        Agent, tenant_id=actor.tenant_id, key=reference
    )
    if agent is None:
        raise NotFound(f"There is no agent {reference!r}. Check the name, or register it.")
    return agent


async def agent_id_of(tx: Tx, tenant_id: str, reference: str) -> str:
    """Turns a filter's name into an id. Anything else stays, since data outlives its agent."""
    agent = await find(tx, Agent, tenant_id, reference)
    return agent.id if agent else reference


async def own_agent(change: Change, reference: str) -> Agent:
    agent = await get_referenced(change, Agent, "agent", reference)
    if not change.actor.is_admin and agent.owner_id != change.actor.id:
        raise Forbidden(f"Only its owner can change what the agent {agent.id!r} is given.")
    return agent
