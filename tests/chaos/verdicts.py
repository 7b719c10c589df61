"""The witness's record and the people's, held against what the orchestrator says happened.

Each check yields one entry for each thing that it looked at: a complaint, or None.
"""

from collections import Counter
from functools import partial

from tests.chaos import gauges, plan
from tests.chaos.agent import RETRY_AFTER_SECONDS
from tests.chaos.entrances import ENDED, LAST_EVENTS
from tests.chaos.faults import moment_of
from tests.chaos.guards import GUARDS

# A refresh that is this close to a lost process or connection may have lost its new token.
INTERRUPTED_SECONDS = 3


def unauthorised(evidence):
    for write in evidence.witness.writes:
        story, call = evidence.calls[write.ref]
        agreed = {who for who, at in story.approved_at.get(call.ref, {}).items() if at < write.at}
        if (write.tool, write.arguments) != (call.tool, call.allowed_arguments):
            yield f"{call.ref} was to be {call.fate}, and ran with {write.arguments}"
        elif call.needs_approval and agreed != set(plan.APPROVERS):
            yield f"{call.ref} ran when only {sorted(agreed)} had approved"
        else:
            yield None


def repeated(evidence):
    for ref, (_, call) in evidence.calls.items():
        if writes := evidence.witness.of(ref):
            is_keyed = plan.TOOLS[call.tool].is_idempotent and writes[0].key
            effects = len({write.key for write in writes} if is_keyed else writes)
            yield f"{ref} ({call.tool}) took effect {effects} times" if effects > 1 else None


def lost(evidence):
    votes = {(e["data"]["surfaceId"], e["actor"]) for e in evidence.events["surface:resolve"]}
    for story in (story for story in evidence.stories if story.ids):
        name, run = story.run.name, evidence.run_of(story)
        if run is None or len(story.ids) > 1:
            yield f"{name} was accepted, and is gone"
            continue
        due = [c for c in story.run.calls if c.allowed_arguments and c.fate != "limited"]
        refs = {call.ref for call in due if not story.run.cancel} - evidence.refused_by_circuit
        unmade = [ref for ref in refs if not evidence.witness.of(ref)]
        told = evidence.results[name]
        yield f"{unmade} had leave to run, and never did: {told}" if unmade else None
        for vote in (vote for vote, status in story.answers.items() if status == 200):
            yield None if vote in votes else f"the vote {vote} on {name} is gone"
        if story.cancel_status == 200:
            is_cancelled = run["status"] == "cancelled"
            yield None if is_cancelled else f"{name} was cancelled, and is {run['status']}"


def stuck(evidence):
    for story in evidence.stories:
        name, run = f"{story.run.name} ({story.run.entrance})", evidence.run_of(story)
        if story.trouble or run is None:
            yield f"{name} is {run['status'] if run else 'missing'}: {story.trouble}"
        elif run["status"] not in ("completed", "cancelled" if story.run.cancel else "completed"):
            yield f"{name} is {run['status']}: {run['error']}"
        elif run["id"] in evidence.asking:
            yield f"{name} has ended, and still asks"
        elif (results := len(evidence.results[story.run.name])) != len(story.run.calls):
            yield f"{name} has {results} results for {len(story.run.calls)} calls"
        else:
            yield None
    for run in (run for run in evidence.runs if run["parentRunId"]):
        yield None if run["status"] in ENDED else f"the sub-agent's {run['id']} is {run['status']}"


def exceeded(evidence):
    asked, spent = Counter(), Counter()
    for ref, (_, call) in evidence.calls.items():
        if call.fate == "limited":
            asked[call.account] += call.arguments["amount"]
            spent[call.account] += sum(w.arguments["amount"] for w in evidence.witness.of(ref))
    for account in (account for account in asked if asked[account] > plan.TOTAL_LIMIT):
        is_over = spent[account] > plan.TOTAL_LIMIT
        yield f"{account} spent {spent[account]} of {plan.TOTAL_LIMIT}" if is_over else None


def reused(evidence):
    for token in evidence.provider.refresh_tokens.values():
        if uses := token.used_at:
            was_hit = any(abs(uses[0] - at) < INTERRUPTED_SECONDS for at in evidence.faults.blows)
            is_fine = len(uses) == 1 or was_hit
            yield None if is_fine else f"a token was used again after {uses[1] - uses[0]:.1f} s"


def grown(measure, evidence):
    times, more = gauges.ALLOWED[measure]
    for (name, measured), (_, early, _, late) in evidence.gauges.medians().items():
        if measured == measure:
            is_flat = late <= early * times + more
            yield None if is_flat else f"the {name} went from {early:.0f} to {late:.0f} {measure}"


def unrecorded(evidence):
    sent = Counter()
    for write in evidence.witness.writes:
        sent[write.ref] += 1
        decisions = evidence.events_of(write, "tool:decision")
        allowed = [event for event in decisions if event["data"]["verdict"] == "allow"]
        errors = [event["data"].get("error") for event in evidence.events_of(write, "tool:result")]
        if sum(moment_of(event) < write.at for event in allowed) < sent[write.ref]:
            yield f"{write.ref} ({write.tool}) was sent with no decision before it"
        elif errors not in ([None], ["outcome_unknown"]):
            yield f"{write.ref} ({write.tool}) took effect, and its results had errors {errors}"
        else:
            yield None


def broken(evidence):
    for story in (story for story in evidence.stories if story.run.entrance == "runs"):
        ids = [id for id, _ in story.streamed]
        is_whole = (
            ids == list(range(1, len(ids) + 1)) and ids and story.streamed[-1][1] in LAST_EVENTS
        )
        yield None if is_whole else f"the reader of {story.run.name} got {story.streamed}"


def cut_short(evidence):
    for write in evidence.faults.drained:
        doubted = evidence.about("surface:emit", callId=write.key, kind="outcome_unknown")
        yield f"{write.ref} was left in doubt by SIGTERM" if doubted else None


def crashed(evidence):
    for status in evidence.client.statuses:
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
    "no total exceeded": (exceeded, "accounts that were asked for too much"),
    "no refresh token spent twice": (reused, "refreshes"),
    "memory flat": (partial(grown, gauges.MEMORY), "processes"),
    "connections flat": (partial(grown, gauges.DESCRIPTORS), "processes"),
    "no effect without its event": (unrecorded, "writes"),
    "no stream with a gap or a repeat": (broken, "streams"),
    "no write cut short by a restart": (cut_short, "writes that a worker held at SIGTERM"),
    "no internal error": (crashed, "answers"),
    "no outage hidden from /readyz": (unnoticed, "beginnings and ends of outages"),
    "no Retry-After ignored": (asked_too_soon, "runs that their agent told to wait"),
    "no wait for an agent hidden": (not_shown_waiting, "runs whose agent was down"),
}


def untested(options):
    """The verdicts for which these options make no cases."""
    faults = set(options.faults)
    is_long = options.runs >= gauges.MIN_RUNS and max(options.apis, options.workers) > 1
    guard = GUARDS.get(options.without or options.control)
    has_cases = {
        "no total exceeded": "spend" in options.tools,
        "no refresh token spent twice": "publish" in options.tools,
        "memory flat": is_long,
        "connections flat": is_long,
        "no write cut short by a restart": "rolling" in faults,
        "no outage hidden from /readyz": faults & {"read-only", "silence"},
        "no Retry-After ignored": "agent" in faults,
        "no wait for an agent hidden": "agent" in faults,
    }
    return [
        verdict
        for verdict in has_cases
        if not (has_cases[verdict] or (guard and guard.breaks == verdict))
    ]


def pronounce(evidence, options):
    """Prints the verdicts. Returns those that failed, each with its number of complaints."""
    failed = {}
    for verdict, (check, things) in VERDICTS.items():
        if verdict in untested(options):
            print(f"{'-':6} {verdict}: not tested with these options")
        elif not judge(verdict, looked_at := list(check(evidence)), things):
            failed[verdict] = sum(map(bool, looked_at))
    return failed


def judge(verdict, looked_at, things):
    complaints = list(filter(None, looked_at))
    holds = bool(looked_at) and not complaints
    print(
        f"{'ok' if holds else 'FAILED':6} {verdict}: {len(complaints)} of {len(looked_at)} {things}"
    )
    for complaint in complaints[:10] if looked_at else ["There were none, so nothing was shown."]:
        print(f"         {complaint}")
    return holds
