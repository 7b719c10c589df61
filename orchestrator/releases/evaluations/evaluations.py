"""Finds, starts and cancels evaluations. The outbox starts each one's workflow."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import Field
from sqlalchemy import Select, func, select

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict, Forbidden, Invalid, NotFound, TooMany
from orchestrator.domain.model import Model, Name
from orchestrator.domain.principals import Principal, Role
from orchestrator.domain.temporal import EVALUATION_WORKFLOW
from orchestrator.engine.commands import ownership
from orchestrator.infra.audit import trail
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.tables import new_id
from orchestrator.infra.keyring import Keyring
from orchestrator.infra.outbox.outbox import Outbox, Topic
from orchestrator.infra.resources.resource import find
from orchestrator.infra.workflows.recovery import LiveWork
from orchestrator.operations.retention.tables import LAST_RESTORE
from orchestrator.registry.agents import address_review, allowed_users, credential_checks, versions
from orchestrator.registry.agents.resources import of_own_agents
from orchestrator.registry.agents.tables import Agent, AgentSpec
from orchestrator.releases.evaluations import validation
from orchestrator.releases.evaluations.cases import Case
from orchestrator.releases.evaluations.resources import readable_by
from orchestrator.releases.evaluations.tables import (
    CaseRun,
    Dataset,
    Evaluation,
    EvaluationStatus,
    Terms,
)

MAX_AT_ONCE = 20

RUNNING_EVALUATIONS = LiveWork(
    EVALUATION_WORKFLOW,
    select(Evaluation.id, Evaluation.tenant_id)
    .filter_by(status=EvaluationStatus.RUNNING)
    .where(Evaluation.created_at >= LAST_RESTORE),
    Evaluation.seq,
)


class EvaluationRequest(Model):
    agent_id: Name
    dataset_id: Name
    version: int | None = Field(None, ge=1, description="By default, the live one.")


def visible_to(reader: Principal) -> Select[Evaluation]:
    reader.require(Role.DEVELOPER, Role.AUDITOR, to="read evaluations")
    query = select(Evaluation).filter_by(tenant_id=reader.tenant_id)
    return query.where(of_own_agents(reader, Evaluation.agent_id))


async def get(tx: Tx, reader: Principal, id: str) -> Evaluation:
    if (found := await tx.scalar(visible_to(reader).filter_by(id=id))) is None:
        raise NotFound(f"You have no evaluation with the id {id!r}.")
    return found


async def get_with_cases(tx: Tx, reader: Principal, id: str) -> Evaluation:
    """Also requires access to the dataset, which the agent's owner may not be allowed to read."""
    found = await get(tx, reader, id)
    if reader.can_read_all or found.owner_id == reader.id:
        return found
    named = select(Dataset.id).filter_by(tenant_id=found.tenant_id, id=found.dataset_id)
    if not await tx.scalar(
        named.where(readable_by(reader), Dataset.created_at <= found.created_at)
    ):
        raise Forbidden(
            f"Its cases are not from a dataset of yours. Ask {found.owner_id!r}, who began it."
        )
    return found


def latest_scores(agent: Agent) -> Select[Evaluation]:
    """Leaves out baselines, which run under the conditions of another version's release."""
    completed = select(Evaluation).filter_by(
        tenant_id=agent.tenant_id,
        agent_id=agent.id,
        status=EvaluationStatus.COMPLETED,
        is_baseline=False,
    )
    each = (Evaluation.agent_version, Evaluation.dataset_id)
    latest = completed.with_only_columns(func.max(Evaluation.seq)).group_by(*each)
    return (
        completed.where(
            Evaluation.seq.in_(latest.correlate(None)), Evaluation.dataset_id.is_not(None)
        )
        .order_by(Evaluation.agent_version.desc(), Evaluation.dataset_id)
        .limit(1000)
    )


async def dataset_named(tx: Tx, reader: Principal, reference: str) -> Dataset:
    if (
        dataset := await find(tx, Dataset, reader.tenant_id, reference, readable_by(reader))
    ) is None:
        message = f"You have no dataset {reference!r}. Create it first, or correct the name."
        raise Invalid(message, code="unknown_reference")
    return dataset


async def cases_to_run(tx: Tx, dataset: Dataset, agent: AgentSpec) -> list[Case]:
    # An erasure waits for this lock, and then finds the evaluation's copies.
    await tx.refresh(dataset, with_for_update={"read": True})
    spec = dataset.spec
    await validation.require_meaningful(tx, dataset.tenant_id, agent, spec, spec.cases)
    return spec.cases


def terms_of(dataset: Dataset, *, trusted: bool) -> Terms:
    """A version at an address that no administrator has reviewed gets no live reads."""
    terms = {name: getattr(dataset.spec, name) for name in Terms.model_fields}
    return Terms(**terms | {"live_reads": trusted and dataset.spec.live_reads})


@dataclass(frozen=True)
class Evaluations:
    outbox: Outbox
    keyring: Keyring

    async def start(self, tx: Tx, actor: Principal, request: EvaluationRequest) -> Evaluation:
        agent = await ownership.agent_to_manage(tx, actor, request.agent_id, to="evaluate")
        allowed_users.require(actor, agent)
        version = await versions.get(tx, agent, request.version or agent.version)
        if not version.spec.protocols:
            raise Invalid(f"Version {version.version} has no address.", code="agent_has_no_address")
        credential_checks.require_right_to_run(actor, version, agent, self.keyring)
        address_review.require_reviewed(agent.id, version.spec)
        dataset = await dataset_named(tx, actor, request.dataset_id)
        cases = await cases_to_run(tx, dataset, version.spec)
        running = select(func.count()).where(
            Evaluation.tenant_id == actor.tenant_id, Evaluation.status == EvaluationStatus.RUNNING
        )
        if (await tx.scalar(running) or 0) >= MAX_AT_ONCE:
            raise TooMany(f"{MAX_AT_ONCE} evaluations are running. Wait for one, or cancel it.")
        trusted = actor.is_admin or version.spec.has_same_addresses(agent.spec)
        terms = terms_of(dataset, trusted=trusted)
        return self.begin(tx, actor.id, agent, version.version, dataset.id, terms, cases)

    def begin(
        self,
        tx: Tx,
        owner_id: str,
        agent: Agent,
        version: int,
        dataset_id: str | None,
        terms: Terms,
        cases: Sequence[Case],
        *,
        id: str | None = None,
        release_id: str | None = None,
        is_baseline: bool = False,
    ) -> Evaluation:
        evaluation = Evaluation(
            id=id or new_id(),
            tenant_id=agent.tenant_id,
            agent_id=agent.id,
            agent_version=version,
            dataset_id=dataset_id,
            terms=terms,
            owner_id=owner_id,
            release_id=release_id,
            is_baseline=is_baseline,
            status=EvaluationStatus.RUNNING,
            total=len(cases),
            passed=0,
            failed=0,
            created_at=now(),
        )
        tx.add(evaluation)
        tx.add_all(
            CaseRun(
                evaluation_id=evaluation.id,
                number=number,
                case=case,
                from_run=case.from_run,
                run_id=new_id(),
            )
            for number, case in enumerate(cases, 1)
        )
        _audit(tx, evaluation, owner_id)
        self.outbox.send(tx, Topic.START_EVALUATION, evaluation.id, agent.tenant_id)
        return evaluation

    async def cancel(self, tx: Tx, actor: Principal, id: str) -> Evaluation:
        evaluation = await get(tx, actor, id)
        await ownership.agent_to_manage(
            tx, actor, evaluation.agent_id, to="cancel an evaluation of"
        )
        await tx.refresh(evaluation, with_for_update=True)
        if evaluation.status is EvaluationStatus.COMPLETED:
            raise Conflict("The evaluation has completed already.", code="evaluation_ended")
        self.end(tx, evaluation, EvaluationStatus.CANCELLED, actor.id)
        return evaluation

    def end(self, tx: Tx, evaluation: Evaluation, status: EvaluationStatus, actor_id: str) -> None:
        """The caller must have locked the evaluation. Its workflow cancels the remaining runs."""
        if evaluation.status is EvaluationStatus.RUNNING:
            evaluation.status, evaluation.finished_at = status, now()
            _audit(tx, evaluation, actor_id)
            tx.notify(topic(evaluation.id))
            for workflow_id in filter(None, (evaluation.id, evaluation.release_id)):
                self.outbox.send(tx, Topic.RUN_STEERED, workflow_id)


def topic(evaluation_id: str) -> str:
    return f"evaluation:{evaluation_id}"


def _audit(tx: Tx, evaluation: Evaluation, actor_id: str) -> None:
    data = {
        "resource": "evaluations",
        "id": evaluation.id,
        "action": "created" if evaluation.finished_at is None else evaluation.status,
        "agentId": evaluation.agent_id,
        "agentVersion": evaluation.agent_version,
        "datasetId": evaluation.dataset_id,
        "passed": evaluation.passed,
        "total": evaluation.total,
    }
    trail.record_change(tx, evaluation.tenant_id, actor_id, data)
