"""A split deployment, waves of runs, and a fault in each wave."""

import os
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import httpx

from tests.chaos import plan, verdicts
from tests.chaos.agent import Agent
from tests.chaos.faults import PATIENCE_SECONDS, Faults
from tests.chaos.people import OutOfTime, People, Story
from tests.chaos.witness import IDEMPOTENT, Witness
from tests.support.agents import AgentServer
from tests.support.deployment import Deployment
from tests.support.serving import serve_in_thread

TAKEOVER_TARGET_SECONDS = 15


def conduct(options, folder):
    """Says whether every guarantee held."""
    began = time.monotonic()
    waves = plan.waves(options.seed, options.runs, options.faults * options.rounds, options.apis)
    stories = {run.name: Story(run) for wave in waves for run in wave.runs}
    witness, agent, over = Witness(), Agent(), threading.Event()
    with (
        serve_in_thread(witness.app) as witness_url,
        AgentServer() as agents,
        Deployment(folder, cold=not options.warm) as deployment,
        ThreadPoolExecutor(2 * options.runs + options.apis + options.workers) as pool,
    ):
        if not options.warm:
            deployment.migrate()
        deployment.relay_postgres()
        paths = filter(None, [options.worker_source, os.environ.get("PYTHONPATH")])
        source = {"PYTHONPATH": os.pathsep.join(map(str, paths)), "cold": True}
        source = source if options.worker_source else {}
        apis = pool.map(deployment.start, ["api"] * options.apis)
        workers = pool.map(lambda _: deployment.start("worker", **source), range(options.workers))
        apis, workers = list(apis), list(workers)
        admin = deployment.operator(apis[0])
        tokens = _configure(admin, agents.add(agent.respond).url, f"{witness_url}/mcp")
        clients = [deployment.enter_context(_client(api)) for api in apis]
        people = People(clients, tokens, witness, over)
        faults = Faults(deployment, apis, workers, witness, agent, people, options.outage)

        underway = []
        # A whole deployment that hangs must not hang the people's retries with it.
        limit = threading.Timer((PATIENCE_SECONDS + options.outage) * (len(waves) + 1), over.set)
        limit.start()
        try:
            with suppress(OutOfTime):
                for number, wave in enumerate(waves, 1):
                    print(f"Wave {number} of {len(waves)}: {wave.fault}", flush=True)
                    trap = witness.trap(wave.bait)
                    underway += [
                        pool.submit(part, stories[r.name])
                        for r in wave.runs
                        for part in (people.see_through, people.follow)
                    ]
                    faults.strike(wave, trap)
                wait(underway, PATIENCE_SECONDS)
        finally:
            limit.cancel()
            over.set()
        for each in underway:
            with suppress(OutOfTime):
                each.result()

        evidence = verdicts.Evidence(admin, list(stories.values()), witness, agent, faults, people)
        print(f"\nSeed {options.seed}: {options.runs} runs in {time.monotonic() - began:.0f} s")
        _describe(evidence, faults, people)
        _show_tracebacks([*apis, *workers])
        return verdicts.pronounce(evidence, options.faults)


def _client(api):
    return httpx.Client(base_url=api.url, timeout=30, limits=httpx.Limits(max_connections=None))


def _configure(admin, agent_url, witness_url):
    tokens = {name: admin.user(name).token for name in ("requester", *plan.APPROVERS)}
    admin.post("/api/agents", {"name": "agent", "agUiUrl": agent_url})
    admin.post("/api/mcp-servers", {"name": "tools", "url": witness_url})
    both = {"approvers": {"users": plan.APPROVERS}, "quorum": 2, "allowEdit": True}
    admin.post("/api/approval-policies", {"name": "both", **both})
    for tool, idempotent in IDEMPOTENT.items():
        admin.tool(tool, category="write", idempotent=idempotent, timeoutSeconds=300)
        admin.grant(tool)
        above = f'forbid (principal, action == Action::"{tool}", resource) when '
        above += "{ context.args.amount > %d };"
        admin.policy(f'@approval("both") {above % plan.FREE_UP_TO}', f"ask-{tool}")
        admin.policy(above % plan.DENIED_ABOVE, f"deny-{tool}")
    return tokens | {"admin": admin.token}


def _describe(evidence, faults, people):
    def listed(counts):
        return ", ".join(f"{name} {count}" for name, count in sorted(counts.items())) or "none"

    writes = evidence.witness.writes
    outcomes = {
        "unknown outcomes": len(evidence.about("surface:emit", kind="outcome_unknown")),
        "late results": len(evidence.events["tool:late_result"]),
        "settled by a late result": len(evidence.about("surface:resolve", decision="overtaken")),
        "votes to retry": len(evidence.about("surface:resolve", decision="retry")),
        "sent again under one key": len(writes) - len({write.key for write in writes}),
    }
    print(f"Faults: {listed(faults.struck)}; writes under way at the time: {faults.writes_hit}")
    print(f"They caused: {listed(outcomes)}")
    print(f"Requests that had to be repeated: {listed(people.failed_requests)}")
    if seconds := faults.takeover_seconds:
        met = "met" if max(seconds) <= TAKEOVER_TARGET_SECONDS else "MISSED"
        print(
            f"A dead worker's writes were taken over in {max(seconds):.1f} s at most (median "
            f"{statistics.median(seconds):.1f} s of {len(seconds)}; "
            f"target {TAKEOVER_TARGET_SECONDS} s, {met})"
        )


def _show_tracebacks(programs):
    for program in programs:
        if tracebacks := (log := program.log()).count("Traceback"):
            start = max(log.index("Traceback") - 200, 0)
            print(f"The log of one {program.arguments[0]} has {tracebacks} tracebacks, from:")
            print(log[start : start + 4000])
