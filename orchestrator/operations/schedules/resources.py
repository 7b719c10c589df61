"""The schedule resource: who may write one, its limits, and what it shows."""

from datetime import datetime

from sqlalchemy import ColumnElement, func, select, true

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict
from orchestrator.domain.json import JsonObject, is_same
from orchestrator.domain.principals import Principal, Role
from orchestrator.engine.commands.start import runnable_agent
from orchestrator.identity.tables import User
from orchestrator.infra.outbox.outbox import Outbox, Topic
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import Resource, Standing, get_referenced
from orchestrator.operations.schedules import access
from orchestrator.operations.schedules.tables import Schedule, ScheduleSpec, Skip
from orchestrator.registry.agents.tables import Agent

MAX_PER_TENANT = 2000
MAX_PER_USER = 200
MAX_FREQUENT_PER_USER = 5
FREQUENT_BELOW_SECONDS = 60


class ScheduleStanding(Standing):
    next_run_at: datetime | None = None
    """Null while it is paused or stopped."""
    last_run_id: str | None = None
    last_run_at: datetime | None = None
    last_skip: Skip | None = None
    stopped_because: str | None = None


class Schedules(Resource[ScheduleSpec, Schedule]):
    name = "schedules"
    noun = "schedule"
    spec = ScheduleSpec
    table = Schedule
    standing = ScheduleStanding
    readers = tuple(Role)
    also_write = (Role.USER, Role.SERVICE, Role.DEVELOPER)
    references = {"agent_id": "agents"}
    mentions = {"user_id": "users"}
    affects_decisions = False

    def visible_to(self, reader: Principal) -> ColumnElement[bool]:
        return true() if reader.can_read_all else Schedule.owner_id == reader.id

    def belongs_in_files(self, row: Schedule) -> bool:
        """A user's own schedule is not the team's to export, or to prune."""
        return not row.is_personal

    async def resolve(self, change: Change, spec: ScheduleSpec) -> ScheduleSpec:
        agent = await get_referenced(change, Agent, "agent", spec.agent_id)
        user_id = spec.user_id or await _default_user(change, spec)
        if user_id != change.actor.id:
            change.actor.require(to="schedule runs for someone else")
        return spec.model_copy(update={"agent_id": agent.id, "user_id": user_id})

    async def saving(self, change: Change, row: Schedule, before: ScheduleSpec | None) -> None:
        spec = row.spec
        if before is None or before.user_id != spec.user_id:
            # The user owns it, so nobody but they and administrators can change what it runs.
            row.owner_id = (await get_referenced(change, User, "user", spec.user_id or "")).id
            row.is_personal = not change.actor.is_admin
            row.last_run_id = row.last_run_at = row.last_skip = None
        if not change.actor.is_admin and (before is None or before.agent_id != spec.agent_id):
            await runnable_agent(change.tx, change.actor, spec.agent_id)
        row.agent_id, row.every_seconds = spec.agent_id, spec.every_seconds
        await _require_room(change, row)
        if before and not is_same(before.dump()["input"], spec.dump()["input"]):
            row.is_erased = False
        row.stopped_because = await access.why_stopped(change.tx, row)
        if spec.paused or row.is_erased:
            row.next_at = None
        elif row.next_at is None or before is None or _timing(before) != _timing(spec):
            row.next_at = spec.next_time(now())
        if row.stopped_because:
            change.warnings.append(f"The schedule {row.id!r} is stopped. {row.stopped_because}")
        if spec.every_seconds and spec.timezone != "UTC":
            change.warnings.append(
                f"The schedule {row.id!r} has an interval, which is the same in every time zone. "
                "For a time of day, use `cron`."
            )

    def shown(self, row: Schedule, reader: Principal) -> JsonObject:
        next_at = None if row.stopped_because else row.next_at
        return row.spec.dump() | {
            "nextRunAt": next_at and next_at.isoformat(),
            "lastRunId": row.last_run_id,
            "lastRunAt": row.last_run_at and row.last_run_at.isoformat(),
            "lastSkip": row.last_skip and row.last_skip.dump(),
            "stoppedBecause": row.stopped_because,
        }

    def audited(self, row: Schedule) -> JsonObject:
        """Leaves out the input, which must be erasable."""
        return {name: value for name, value in row.spec.dump().items() if name != "input"}


async def sync_changed_schedules(outbox: Outbox, change: Change) -> None:
    """A configuration rule that tells Temporal of each change, once it has committed."""
    for outcome in change.outcomes:
        if outcome.resource == Schedules.name and outcome.action != "unchanged":
            outbox.send(change.tx, Topic.SYNC_SCHEDULE, change.tenant_id, outcome.id)


def _timing(spec: ScheduleSpec) -> tuple[object, ...]:
    return spec.cron, spec.every_seconds, spec.timezone


async def _default_user(change: Change, spec: ScheduleSpec) -> str:
    """Returns the user of a schedule that names none.

    That is the actor, except that an administrator's schedule stays theirs when another
    administrator applies the same file.
    """
    rows = await change.names.rows(Schedule, spec.id or spec.name)
    if not rows or not change.actor.is_admin or rows[0].owner_id == change.actor.id:
        return change.actor.id
    user = await change.tx.get(User, (change.tenant_id, rows[0].owner_id))
    if user and Role.ADMIN in user.spec.roles:
        return user.id
    # Otherwise whoever took the name first would get the file's input, or lose their schedule.
    raise Conflict(
        f"The schedule {rows[0].id!r} belongs to {rows[0].owner_id!r}. "
        "Say whose it is to be with `userId`, or choose another name.",
        code="already_exists",
    )


async def _require_room(change: Change, row: Schedule) -> None:
    theirs = Schedule.owner_id == row.owner_id
    frequent = Schedule.every_seconds < FREQUENT_BELOW_SECONDS
    counts = select(
        func.count(), func.count().filter(theirs), func.count().filter(theirs, frequent)
    )
    others = counts.where(Schedule.tenant_id == row.tenant_id, Schedule.id != row.id)
    in_tenant, of_user, frequent_of_user = (await change.tx.execute(others)).one()
    is_frequent = row.every_seconds and row.every_seconds < FREQUENT_BELOW_SECONDS
    if in_tenant >= MAX_PER_TENANT:
        limit = f"A tenant can have {MAX_PER_TENANT} schedules."
    elif of_user >= MAX_PER_USER:
        limit = f"A user can have {MAX_PER_USER} schedules."
    elif is_frequent and frequent_of_user >= MAX_FREQUENT_PER_USER:
        limit = f"A user can have {MAX_FREQUENT_PER_USER} schedules with intervals under a minute."
    else:
        return
    raise Conflict(f"{limit} Delete one first.", code="too_many_schedules")
