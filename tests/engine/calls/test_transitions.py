"""Surfaces and calls, driven through the API in any order and held against a small model."""

import json
import operator
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from uuid import uuid4

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.agents import call, echo_results
from tests.support.stack import WAIT, error_of, submission

APPROVERS = ["first", "second", "third"]
CHOICES = {
    "tool_approval": ["approved", "approved", "approved", "approved", "approved", "rejected"],
    "outcome_unknown": ["retry", "retry", "retry", "retry", "succeeded", "failed"],
}
RESULTS = {"rejected": "rejected", "succeeded": "ok", "failed": "tool_error"}


@dataclass
class Surface:
    kind: str
    status: str = "pending"
    decision: str | None = None
    votes: dict = field(default_factory=dict)


@dataclass
class Model:
    """One run with one write, under a quorum of two. `hold` never answers in time."""

    tool: str
    arguments: dict
    surfaces: list = field(default_factory=list)
    sent: list = field(default_factory=list)
    result: str | None = None
    granted: bool = True
    brief: bool = False
    """The policy now lets a new approval expire at once."""
    paused: bool = False
    cancelled: bool = False
    cleared: bool = False

    @property
    def pending(self):
        return next((surface for surface in self.surfaces if surface.status == "pending"), None)

    @property
    def status(self):
        if self.cancelled or self.paused:
            return "cancelled" if self.cancelled else "paused"
        return "completed" if self.result else "awaiting_input"

    def failure(self, error):
        """Choosing to try again does not say that the earlier attempt failed."""
        return "outcome_unknown" if self.sent else error

    def ask(self, **votes):
        status = "expired" if self.brief else "pending"
        self.surfaces.append(Surface("tool_approval", status, votes=votes))
        self.result = self.failure("expired") if self.brief else None

    def vote(self, surface, who, choice):
        """Returns the HTTP status."""
        if who not in APPROVERS:
            return 403
        if surface.status != "pending":
            return 200 if surface.votes.get(who) == choice == surface.decision else 409
        surface.votes[who] = choice
        if choice == "rejected" or Counter(surface.votes.values())[choice] == 2:
            surface.status, surface.decision = "resolved", choice
            self.result = RESULTS.get(choice)
            self.cleared = not self.result
            self.admit()
        return 200

    def edit(self, who, arguments):
        if not self.granted:
            return 422
        surface, self.arguments = self.pending, arguments
        surface.status, surface.decision, surface.votes = "resolved", "edited", {}
        self.ask(**{who: "approved"})
        return 200

    def admit(self):
        if self.paused or not self.cleared:
            return
        self.cleared = False
        if not self.granted:
            self.result = self.failure("denied")
        elif self.brief:  # the terms are no longer those that were approved
            self.ask()
        else:
            self.sent.append(self.arguments)
            if self.tool == "hold":
                self.surfaces.append(Surface("outcome_unknown"))
            else:
                self.result = "ok"

    def cancel(self):
        if self.pending:
            self.pending.status = "cancelled"
        self.result = self.result or self.failure("cancelled")
        self.cancelled = True


def is_live(machine):
    return machine.model and machine.model.status not in ("completed", "cancelled")


class Transitions(RuleBasedStateMachine):
    def __init__(self, admin, people, tools, reached):
        super().__init__()
        self.admin, self.people, self.tools, self.reached = admin, people, tools, reached
        self.model = None

    @precondition(lambda self: not is_live(self))
    @rule(tool=st.sampled_from(["hold", "pay"]))
    def start(self, tool):
        self.teardown()
        self.mark = uuid4().hex
        self.model = Model(tool, {"key": self.mark, "amount": 1})
        self.model.ask()
        self.grant = self.admin.grant(tool, approvalPolicy="two")
        self.run = self.people["requester"].run(json.dumps([tool, self.model.arguments]))

    @precondition(lambda self: self.model and self.model.pending)
    @rule(who=st.sampled_from([*APPROVERS, "requester", "outsider"]), pick=st.integers(0, 5))
    def vote(self, who, pick):
        self._vote(len(self.model.surfaces) - 1, who, pick)

    @precondition(lambda self: self.model and self.model.pending)
    @rule(voters=st.permutations(APPROVERS), pick=st.integers(0, 5))
    def agree(self, voters, pick):
        latest = len(self.model.surfaces) - 1
        for who in voters[:2]:
            self._vote(latest, who, pick)

    @precondition(lambda self: self.model and self.model.surfaces[0].status != "pending")
    @rule(who=st.sampled_from(APPROVERS), pick=st.integers(0, 5))
    def vote_on_the_first_surface_again(self, who, pick):
        self._vote(0, who, pick)

    @precondition(lambda self: self.model and self.model.pending and not self.model.sent)
    @precondition(lambda self: self.model and len(self.model.surfaces) < 3)
    @rule(who=st.sampled_from(APPROVERS))
    def edit(self, who):
        arguments = self.model.arguments | {"amount": self.model.arguments["amount"] + 1}
        status = self.model.edit(who, arguments)
        self.people[who].approve(self.surfaces[-1], editedArgs=arguments, expect=status)

    @precondition(is_live)
    @rule(change=st.sampled_from(["shorten", "pause", "revoke", "pause", "cancel"]))
    def intervene(self, change):
        model = self.model
        if change == "pause":
            self._steer("resume" if model.paused else "pause")
            model.paused = not model.paused
            model.admit()
        elif change == "cancel":
            self._steer("cancel")
            model.cancel()
        elif change == "shorten":
            self._expire_after(0.05)
            model.brief = True
        elif model.granted:
            self.admin.delete(f"/api/grants/{self.grant['id']}")
            model.granted = False

    @invariant()
    def comes_to_rest_where_the_model_does(self):
        if not (model := self.model):
            return
        surfaces = [(each.kind, each.status, each.decision) for each in model.surfaces]
        expected = [model.status, surfaces, [model.result] if model.result else [], model.sent]
        deadline, pause = time.monotonic() + WAIT, 0.04
        while not all(map(operator.eq, self._observe(), expected)):
            if time.monotonic() > deadline:
                pytest.fail(f"Expected {expected}, but saw {list(self._observe())}")
            time.sleep(pause := min(pause * 1.5, 0.5))

    def teardown(self):
        """Ends the run, and checks that its trail tells each thing once."""
        if not (model := self.model):
            return
        if is_live(self):
            self.intervene("cancel")
        self.comes_to_rest_where_the_model_does()
        self.tools.release(self.mark)
        trail = self.admin.audit(self.run)
        assert sum(event["type"] == "tool:result" for event in trail) == 1
        assert sum(e["data"].get("verdict") == "allow" for e in trail) == len(model.sent)
        settled = Counter(
            event["messageId"]
            for event in self.admin.events(self.run)
            if event.get("activityType") == "a2ui-surface"
            and event["content"]["surface"]["status"] != "pending"
        )
        assert settled == {surface["id"]: 1 for surface in self.surfaces}
        self.reached.update([model.result, *(surface.decision for surface in model.surfaces)])
        if model.granted:
            self.admin.delete(f"/api/grants/{self.grant['id']}")
        if model.brief:
            self._expire_after(3600)
        self.model = None

    def _vote(self, index, who, pick):
        surface = self.model.surfaces[index]
        choice = CHOICES[surface.kind][pick]
        context = {"confirmed": choice == "approved", "selected": [choice]}
        status = self.model.vote(surface, who, choice)
        self.people[who].answer(self.surfaces[index], expect=status, **context)

    def _steer(self, action):
        self.people["requester"].post(f"/api/runs/{self.run['id']}/{action}")

    def _expire_after(self, seconds):
        self.admin.patch("/api/approval-policies/two", {"expiresInSeconds": seconds})

    def _observe(self):
        """Yields one part at a time, so that a comparison stops asking at the first difference."""
        yield self.admin.get(f"/api/runs/{self.run['id']}")["status"]
        self.surfaces = self.admin.items("/api/surfaces", runId=self.run["id"])
        yield [(each["kind"], each["status"], each["decision"]) for each in self.surfaces]
        yield list(map(result_of, self.admin.messages(self.run, "tool")))
        yield [sent["arguments"] for sent in self.tools.calls(key=self.mark)]


def result_of(message):
    return error_of(message) if "error" in message else "ok"


@pytest.fixture
def people(admin, add_agent):
    """With an agent that makes the call that its prompt names."""

    def agent(body):
        if any(message["role"] == "tool" for message in body["messages"]):
            return echo_results
        return call(*json.loads(body["messages"][0]["content"]))

    add_agent(agent)
    admin.tool("pay", category="write")
    admin.tool("hold", category="write", timeoutSeconds=0.2)
    return {name: admin.user(name) for name in [*APPROVERS, "requester", "outsider"]}


def test_surfaces_and_calls_follow_the_model(admin, people, tools):
    # The requester is named, and is still not eligible.
    policy = {"approvers": {"users": [*APPROVERS, "requester"]}, "quorum": 2, "allowEdit": True}
    admin.post("/api/approval-policies", {"name": "two", **policy})
    reached = Counter()

    run_state_machine_as_test(
        lambda: Transitions(admin, people, tools, reached),
        settings=settings(
            derandomize=True,
            database=None,
            deadline=None,
            max_examples=6,
            stateful_step_count=25,
            phases=[Phase.generate],  # shrinking would wait out each mismatch many times
            suppress_health_check=list(HealthCheck),
        ),
    )

    assert {"ok", "cancelled", "approved", "edited"} <= set(reached)


def test_of_approval_rejection_expiry_and_cancellation_together_exactly_one_wins(
    admin, people, tools, mark
):
    policy = {"name": "one", "approvers": {"users": APPROVERS}, "expiresInSeconds": 1.5}
    admin.post("/api/approval-policies", policy)
    admin.grant("pay", approvalPolicy="one")

    def race(number):
        run = people["requester"].run(json.dumps(["pay", {"amount": number, "to": mark}]))
        (surface,) = admin.items("/api/surfaces", runId=run["id"])
        resolve = f"/api/surfaces/{surface['id']}/resolve"
        entrants = [
            ("first", resolve, submission(confirmed=True)),
            ("second", resolve, submission(confirmed=False)),
            ("requester", f"/api/runs/{run['id']}/cancel", None),
        ]
        # From well before the expiry to the moment itself, with each entrant ahead in turn.
        start = datetime.fromisoformat(surface["expiresAt"]).timestamp() - 0.003 * number**2

        def enter(who, path, body):
            time.sleep(max(start - time.time(), 0))
            return people[who].send("POST", path, body).status_code

        with ThreadPoolExecutor(3) as pool:
            order = entrants[number % 3 :] + entrants[: number % 3]
            entered = {entrant[0]: pool.submit(enter, *entrant) for entrant in order}
        return admin.ended(run), surface, {who: each.result() for who, each in entered.items()}

    with ThreadPoolExecutor(12) as pool:
        races = list(pool.map(race, range(12)))

    for number, (run, surface, statuses) in enumerate(races):
        settled = admin.get(f"/api/surfaces/{surface['id']}")
        winner = settled["decision"] or settled["status"]
        types = [event["type"] for event in admin.audit(run) if event["dimension"] == 2]
        ending = {"expired": "surface:expire", "cancelled": "surface:cancel"}
        assert types == ["surface:emit", ending.get(winner, "surface:resolve")]
        assert statuses["first"] == (200 if winner == "approved" else 409)
        assert statuses["second"] == (200 if winner == "rejected" else 409)
        assert statuses["requester"] == (200 if run["status"] == "cancelled" else 409)
        (result,) = map(result_of, admin.messages(run, "tool"))
        # A cancellation that lost the surface may still come before the write is admitted.
        assert result in (("ok", run["status"]) if winner == "approved" else (winner,))
        assert len(tools.calls(to=mark, amount=number)) == (result == "ok")
