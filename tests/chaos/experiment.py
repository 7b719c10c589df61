"""A split deployment, waves of runs, and a fault in each wave."""

import statistics
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import count

from tests.chaos import configuration, plan, verdicts
from tests.chaos.agent import Agent
from tests.chaos.client import Client, OutOfTime, Refused
from tests.chaos.deployed import Site
from tests.chaos.entrances import Requester, Story
from tests.chaos.evidence import Evidence
from tests.chaos.faults import Faults
from tests.chaos.gauges import Gauges
from tests.chaos.people import People
from tests.chaos.provider import Provider
from tests.chaos.proxy import Proxy
from tests.chaos.witness import Witness
from tests.support.agents import AgentServer
from tests.support.deployment import Deployment
from tests.support.serving import serve_in_thread

TAKEOVER_TARGET_SECONDS = 15
RUNS_AT_ONCE = 24


def conduct(options, folder):
    """Returns the verdicts that failed."""
    provider, agent, over = Provider(), Agent(), threading.Event()
    witness, stories = Witness(provider), {}
    with (
        Proxy() as proxy,
        serve_in_thread(witness.app) as witness_url,
        AgentServer() as agents,
        Deployment(folder, cold=not options.warm) as deployment,
    ):
        site = Site(deployment, proxy, folder, options)
        provider.url = proxy.route("tools", witness_url)
        agent_url = proxy.route("agent", agents.add(agent.respond).url)
        admin = deployment.operator(site.apis[0])
        tokens = configuration.add_parties(admin, agent_url, provider.url)
        client = Client(site.api_urls, tokens, over, options.patience)
        requester = Requester(client, witness)
        people = People(client, requester, witness, stories)
        people.connect()
        configuration.add_tools(admin, provider.url)

        began, gauges = time.monotonic(), Gauges(site.spared, options.runs)
        with ThreadPoolExecutor(1) as inbox, _Load(requester, witness, stories, gauges) as load:
            faults = Faults(site, witness, agent, client, load.lay_bait, options.outage)
            attending = inbox.submit(people.attend)
            try:
                _strike_in_waves(options, load, faults, attending)
            except (OutOfTime, Refused) as cause:
                print(f"The runs stood still, so the remaining faults were left out: {cause!r}")
            finally:
                over.set()
        with suppress(OutOfTime):
            attending.result()

        print(f"\nSeed {options.seed}: {options.runs} runs in {time.monotonic() - began:.0f} s")
        evidence = Evidence(admin, stories, witness, agent, provider, faults, client, gauges)
        _describe(evidence, people, load.baits)
        _show_tracebacks(programs := [*site.apis, *site.workers])
        for number, program in enumerate(programs) if options.logs else ():
            options.logs.mkdir(parents=True, exist_ok=True)
            (options.logs / f"{program.arguments[0]}-{number}.log").write_text(program.log())
        return verdicts.pronounce(evidence, options)


class _Load:
    """Keeps a fixed number of runs under way. Baits do not wait for their turn."""

    def __init__(self, requester, witness, stories, gauges):
        self._requester, self._witness = requester, witness
        self._stories, self._gauges = stories, gauges
        self._pool, self._bait_pool = ThreadPoolExecutor(RUNS_AT_ONCE), ThreadPoolExecutor(64)
        self._underway, self._numbers = [], count(1)
        self.begun = self.baits = 0
        self.is_measuring = True

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._pool.shutdown()
        self._bait_pool.shutdown()
        for each in self._underway:
            each.result()

    def add(self, runs):
        self._underway += [self._pool.submit(self._begin, self._story(run)) for run in runs]

    def lay_bait(self):
        self.baits += 1
        story = self._story(plan.bait(self.baits))
        trap = self._witness.trap(story.run.calls[0].ref)
        self._underway.append(self._bait_pool.submit(self._requester.see_through, story))
        return trap, self._underway[-1]

    def finish(self):
        wait(self._underway)

    def _story(self, run):
        return self._stories.setdefault(run.name, Story(run))

    def _begin(self, story):
        number = next(self._numbers)
        if self.is_measuring and number % 10 == 0:
            self._gauges.read(number)
        self.begun = max(self.begun, number)
        self._requester.see_through(story)


def _strike_in_waves(options, load, faults, attending):
    waves = plan.waves(options.seed, options.runs, options.faults, options.rounds, options.tools)
    began, added = time.monotonic(), 0
    for number, wave in enumerate(waves, 1):
        when = f"after {added} runs and {time.monotonic() - began:.0f} s"
        print(f"Wave {number} of {len(waves)}, {when}: {wave.fault}", flush=True)
        # The last runs are kept back, to be under way when the spared processes die.
        at_once = max(0, len(wave.runs) - (options.runs // 50 if wave is waves[-1] else 0))
        kept = wave.runs[at_once:]
        load.add(wave.runs[:at_once])
        added += len(wave.runs) - len(kept)
        faults.strike(wave.fault, wave.down_for)
        while load.begun < added:
            if attending.done():
                raise OutOfTime
            time.sleep(0.05)
    load.is_measuring = False
    load.add(kept)
    faults.kill_the_rest()
    load.finish()


def _describe(evidence, people, baits):
    def listed(counts):
        return ", ".join(f"{name} {count}" for name, count in sorted(counts.items())) or "none"

    faults, writes = evidence.faults, evidence.witness.writes
    keys = [write.key for write in writes if write.key]
    outcomes = {
        "unknown outcomes": len(evidence.about("surface:emit", kind="outcome_unknown")),
        "late results": len(evidence.events["tool:late_result"]),
        "settled by a late result": len(evidence.about("surface:resolve", decision="overtaken")),
        "votes to retry": len(evidence.about("surface:resolve", decision="retry")),
        "sent again under one key": len(keys) - len(set(keys)),
        "calls refused by an open circuit": len(evidence.refused_by_circuit),
        "new consents": people.consents - 1,
    }
    entrances = Counter(story.run.entrance for story in evidence.stories)
    print(f"Runs by entrance, with {baits} baits: {listed(entrances)}")
    print(f"Writes by executor: {listed(Counter(plan.TOOLS[w.tool].executor for w in writes))}")
    print(f"Faults: {listed(faults.struck)}; writes under way at the time: {faults.writes_hit}")
    print(f"Connections cut: {faults.connections_cut}")
    print(f"They caused: {listed(outcomes)}")
    print(f"Requests that had to be repeated: {listed(evidence.client.failed_requests)}")
    if seconds := faults.takeover_seconds:
        met = "met" if max(seconds) <= TAKEOVER_TARGET_SECONDS else "MISSED"
        print(
            f"A dead worker's writes were taken over in {max(seconds):.1f} s at most (median "
            f"{statistics.median(seconds):.1f} s of {len(seconds)}; "
            f"target {TAKEOVER_TARGET_SECONDS} s, {met})"
        )
    for (name, measure), medians in evidence.gauges.medians().items():
        quarters = ", ".join(f"{each:.0f}" for each in medians)
        print(f"The spared {name}'s {measure}, by quarter of the runs: {quarters}")


def _show_tracebacks(programs):
    for program in programs:
        if tracebacks := (log := program.log()).count("Traceback"):
            start = max(log.index("Traceback") - 200, 0)
            print(f"The log of one {program.arguments[0]} has {tracebacks} tracebacks, from:")
            print(log[start : start + 4000])
