"""The witness's record and the people's, held against what the orchestrator says happened.

Each check yields one entry for each thing that it looked at: a complaint, or None.
"""

from collections import defaultdict

from tests.chaos import plan
from tests.chaos.agent import RETRY_AFTER_SECONDS
from tests.chaos.faults import moment_of
from tests.chaos.people import LAST_EVENTS
from tests.chaos.witness import IDEMPOTENT


class Evidence:
    def __init__(self, admin, stories, witness, agent, faults, people):
        self.agent, self.faults, self.statuses = agent, faults, people.statuses
        self.stories, self.witness = stories, witness
        self.calls = {call.ref: (story, call) for story in stories for call in story.run.calls}
        self.runs = {run["id"]: run for run in admin.items("/api/runs", limit=200)}
        self.results = {id: admin.messages(run, "tool") for id, run in self.runs.items()}
        self.asking = {s["runId"] for s in admin.items("/api/surfaces", status="pending")}
        self.events = defaultdict(list)
        for event in admin.audit(limit=200):
            self.events[event["type"]].append(event)

    def about(self, type, **data):
        return [event for event in self.events[type] if data.items() <= event["data"].items()]


def unauthorised(evidence):
    for write in evidence.witness.writes:
        story, call = evidence.calls[write.arguments["ref"]]
        agreed = {who for who, at in story.approved_at.get(call.ref, {}).items() if at < write.at}
        if (write.tool, write.arguments) != (call.tool, call.allowed_arguments):
            yield f"{call.ref} was to be {call.fate}, and ran with {write.arguments}"
        elif call.fate != "free" and agreed != set(plan.APPROVERS):
            yield f"{call.ref} ran when only {sorted(agreed)} had approved"
        else:
            yield None


def repeated(evidence):
    for ref, (_, call) in evidence.calls.items():
        if writes := evidence.witness.of(ref):
            effects = len({write.key for write in writes} if IDEMPOTENT[call.tool] else writes)
            yield f"{ref} took effect {effects} times" if effects > 1 else None


def lost(evidence):
    votes = {(e["data"]["surfaceId"], e["actor"]) for e in evidence.events["surface:resolve"]}
    for story in (story for story in evidence.stories if story.id):
        name, run = story.run.name, evidence.runs.get(story.id)
        if run is None:
            yield f"{name} was accepted, and is gone"
            continue
        due = [c.ref for c in story.run.calls if c.allowed_arguments and not story.run.cancel]
        unmade = [ref for ref in due if not evidence.witness.of(ref)]
        yield f"{unmade} had leave to run, and never did" if unmade else None
        for vote in (vote for vote, status in story.answers.items() if status == 200):
            yield None if vote in votes else f"the vote {vote} on {name} is gone"
        if story.cancel_status == 200:
            is_cancelled = run["status"] == "cancelled"
            yield None if is_cancelled else f"{name} was cancelled, and is {run['status']}"


def stuck(evidence):
    for story in evidence.stories:
        name, run = story.run.name, evidence.runs.get(story.id)
        if run is None:
            yield f"{name} never started"
        elif run["status"] not in ("completed", "cancelled" if story.run.cancel else "completed"):
            yield f"{name} ({story.id}) is {run['status']}: {run['error']}"
        elif story.id in evidence.asking:
            yield f"{name} has ended, and still asks"
        elif (results := len(evidence.results[story.id])) != len(story.run.calls):
            yield f"{name} has {results} results for {len(story.run.calls)} calls"
        else:
            yield None


def unrecorded(evidence):
    sent = defaultdict(int)
    for write in evidence.witness.writes:
        sent[write.key] += 1
        ref = write.arguments["ref"]
        allowed = evidence.about("tool:decision", callId=write.key, verdict="allow")
        errors = [e["data"].get("error") for e in evidence.about("tool:result", callId=write.key)]
        if sum(moment_of(event) < write.at for event in allowed) < sent[write.key]:
            yield f"{ref} was sent with no decision before it"
        elif errors not in ([None], ["outcome_unknown"]):
            yield f"{ref} took effect, and its results have the errors {errors}"
        else:
            yield None


def broken(evidence):
    for story in evidence.stories:
        ids = [id for id, _ in story.streamed]
        is_whole = (
            ids == list(range(1, len(ids) + 1)) and ids and story.streamed[-1][1] in LAST_EVENTS
        )
        yield None if is_whole else f"the reader of {story.run.name} got {story.streamed}"


def cut_short(evidence):
    for write in evidence.faults.drained:
        doubted = evidence.about("surface:emit", callId=write.key, kind="outcome_unknown")
        yield f"{write.arguments['ref']} was left in doubt by SIGTERM" if doubted else None


def crashed(evidence):
    for status in evidence.statuses.elements():
        yield f"a request got {status}" if status >= 500 and status != 503 else None


def unnoticed(evidence):
    for fault, wanted, status in evidence.faults.readiness:
        yield None if status == wanted else f"at {fault}, /readyz gave {status} and not {wanted}"


def asked_too_soon(evidence):
    for session, told_at in evidence.agent.told_to_wait_at.items():
        if pauses := [at - told_at for at in evidence.agent.asked_at[session] if at > told_at]:
            is_early = pauses[0] < RETRY_AFTER_SECONDS
            yield f"{session} was asked again after {pauses[0]:.1f} s" if is_early else None


def not_shown_waiting(evidence):
    for run in evidence.faults.kept_waiting:
        is_shown = run["status"] == "running" and run.get("waitingForAgent")
        yield None if is_shown else f"{run['id']} was {run['status']}, with no `waitingForAgent`"


VERDICTS = {
    "no write unauthorised": (unauthorised, "writes"),
    "none repeated": (repeated, "calls that reached the tool"),
    "no 2xx lost": (lost, "accepted starts, votes and cancellations"),
    "no run stuck": (stuck, "runs"),
    "no effect without its event": (unrecorded, "writes"),
    "no stream with a gap or a repeat": (broken, "streams"),
    "no write cut short by a restart": (cut_short, "writes that a worker held at SIGTERM"),
    "no internal error": (crashed, "answers"),
    "no outage hidden from /readyz": (unnoticed, "beginnings and ends of outages"),
    "no Retry-After ignored": (asked_too_soon, "runs that their agent told to wait"),
    "no wait for an agent hidden": (not_shown_waiting, "runs whose agent was down"),
}

# These checks have cases only if one of these faults was asked for.
NEEDED_FAULTS = {
    cut_short: {"rolling"},
    unnoticed: {"read-only", "silence"},
    asked_too_soon: {"agent"},
    not_shown_waiting: {"agent"},
}


def pronounce(evidence, faults):
    """Prints the verdicts on these faults, and says whether all hold."""
    holds = True
    for verdict, (check, things) in VERDICTS.items():
        if check in NEEDED_FAULTS and NEEDED_FAULTS[check].isdisjoint(faults):
            print(f"{'-':6} {verdict}: not tested by these --faults")
        else:
            holds &= judge(verdict, list(check(evidence)), things)
    return holds


def judge(verdict, looked_at, things):
    complaints = list(filter(None, looked_at))
    holds = bool(looked_at) and not complaints
    print(
        f"{'ok' if holds else 'FAILED':6} {verdict}: {len(complaints)} of {len(looked_at)} {things}"
    )
    for complaint in complaints[:10] if looked_at else ["There were none, so nothing was shown."]:
        print(f"         {complaint}")
    return holds
