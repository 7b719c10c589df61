"""Striking one part of the deployment in the middle of a write, and bringing it back."""

import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, wait
from datetime import datetime
from itertools import cycle
from threading import Timer

import httpx
import psutil

from tests.chaos.client import OutOfTime, checked
from tests.chaos.entrances import ENDED
from tests.support.failover import read_only
from tests.support.processes import kill_family, wipe_temporal
from tests.support.stack import NO_TLS

NOTICE_SECONDS = 40


def moment_of(event):
    return datetime.fromisoformat(event["at"]).timestamp()


class Faults:
    def __init__(self, site, witness, agent, client, lay_bait, outage_seconds):
        self._site, self._proxy, self._cluster = site, site.proxy, site.cluster
        self._witness, self._agent, self._client = witness, agent, client
        self._lay_bait, self._outage_seconds = lay_bait, outage_seconds
        self._victims = {
            kind: cycle([each for each in programs if each not in site.spared])
            for kind, programs in (("api", site.apis), ("worker", site.workers))
        }
        self._killed = []
        self.struck = Counter()
        self.blows = []
        """The moments at which a process or a connection was lost."""
        self.writes_hit = self.connections_cut = 0
        self.takeover_seconds = []
        self.drained = []
        self.readiness = []
        """The fault, the status that /readyz was to reach, and the one that it last gave."""
        self.kept_waiting = []
        """Runs as the API showed them while their agent was down."""

    def strike(self, fault, down_for, victim=None):
        if fault in ("api", "worker", "rolling"):
            victim = victim or next(self._victims["api" if fault == "api" else "worker"])
        trap, write = self._catch_write(victim if fault != "api" else None)
        self.struck[fault] += 1
        self.writes_hit += sum(write.is_open for write in self._witness.writes)
        if fault not in ("rolling", "agent", "failover", "temporal", "temporal-wiped"):
            self._note_blow()
        temporal = self._site.temporal
        match fault:
            case "worker":
                self._kill_worker(victim, trap, write)
            case "stall":
                self._stall(trap, write, down_for)
            case "rolling":
                self._restart_in_turn(victim, trap, write)
            case "read-only":
                self._make_read_only(trap)
            case "silence":
                self._silence(trap, down_for)
            case "cut":
                self._cut(trap)
            case "agent":
                self._take_agent_down(trap, write)
            case "failover":
                self._cluster.fail_over(lambda: (trap.release(), self._note_blow()))
            case "api":
                self._killed.append(victim)
                victim.kill()
                _start_again(victim, trap, down_for)
            case "temporal-wiped":
                wipe_temporal(temporal)
                _start_again(temporal, trap, down_for)
            case "temporal" | "postgres":
                kill_family(
                    (server := temporal if fault == "temporal" else self._cluster.primary).pid
                )
                _start_again(server, trap, down_for)

    def kill_the_rest(self):
        """Each process of a kind that was struck is killed at least once."""
        for program in (*self._site.apis, *self._site.workers):
            if program not in self._killed and (kind := program.arguments[0]) in self.struck:
                self.strike(kind, 0, program)

    def _note_blow(self):
        self.blows.append(time.time())

    def _catch_write(self, worker):
        """Starts runs until one has a write with the tool, which `worker`, if any, has sent."""
        for _ in self._client.tries(0.05):
            trap, run = self._lay_bait()
            wait([trap.caught, run], return_when=FIRST_COMPLETED)  # an open circuit may refuse it
            write = trap.caught.result() if trap.caught.done() else None
            if write and (worker is None or write in self._writes_of(worker)):
                return trap, write
            trap.release()
        raise OutOfTime

    def _writes_of(self, worker):
        own = {each.laddr.port for each in psutil.Process(worker.process.pid).net_connections()}
        ports = self._proxy.client_ports("tools")
        return [w for w in self._witness.writes if w.is_open and ports.get(w.port) in own]

    def _kill_worker(self, worker, trap, write):
        self._killed.append(worker)
        killed = time.time()
        worker.kill()
        trap.release()
        if len(self._site.workers) > 1:  # it stays down, so that the time is another's
            self.takeover_seconds.append(self._taken_over(write, killed) - killed)
        worker.start()

    def _restart_in_turn(self, sender, trap, write):
        """SIGTERM to each process, first to the one whose write is still with the tool."""
        Timer(1, trap.release).start()
        for part in dict.fromkeys([sender, *self._site.apis, *self._site.workers]):
            if part not in self._site.spared:
                assert part.stop() == 0, part.log()
                part.start()
        self.drained.append(write)

    def _stall(self, trap, write, longer):
        sender = next(each for each in self._site.workers if write in self._writes_of(each))
        with sender.stalled():
            stalled = time.time()
            trap.release()
            self._taken_over(write, stalled)
            time.sleep(longer / 10)  # its late result races with the people's answer

    def _make_read_only(self, trap):
        ends = time.monotonic() + self._outage_seconds
        with read_only(self._cluster.primary.database_url):
            trap.release()
            self._await_readiness("read-only", 503)
            time.sleep(max(0, ends - time.monotonic()))
        self._await_readiness("read-only", 200)

    def _silence(self, trap, longer):
        """Open connections stay silent for good. New ones are too, until it has been noticed."""
        self._proxy.silence("postgres", True)
        trap.release()
        self._await_readiness("silence", 503)
        time.sleep(longer)
        self._proxy.silence("postgres", False)
        self._await_readiness("silence", 200)

    def _cut(self, trap):
        """Resets the connections on each route in turn, and then on all at once."""
        routes = self._site.routes
        for cut in [*([route] for route in routes), routes]:
            self._note_blow()
            self.connections_cut += sum(map(self._proxy.cut, cut))
            time.sleep(0.5)
        trap.release()

    def _await_readiness(self, fault, wanted):
        deadline = time.monotonic() + NOTICE_SECONDS
        for api in self._site.apis:
            while (status := _readiness(api)) != wanted and time.monotonic() < deadline:
                time.sleep(0.2)
            self.readiness.append((fault, wanted, status))

    def _take_agent_down(self, trap, write):
        """The outage is timed from when the run, whose write has been made, first meets it."""

        def look():
            return checked(self._client.send("requester", "GET", f"/api/runs/{write.run_id}"))

        with self._agent.down():
            trap.release()
            for _ in self._client.tries(0.2):
                run = look()
                if run["sessionId"] in self._agent.told_to_wait_at or run["status"] in ENDED:
                    break
            time.sleep(self._outage_seconds)
            self.kept_waiting.append(look())

    def _taken_over(self, write, since):
        """When another worker first did something about this write."""
        for _ in self._client.tries(0.25):
            trail = self._client.send("admin", "GET", "/api/audit", runId=write.run_id, limit=200)
            for event in checked(trail)["items"]:
                if event["data"].get("callId") == write.key and moment_of(event) > write.at:
                    return max(moment_of(event), since)
        raise OutOfTime


def _start_again(part, trap, down_for):
    trap.release()
    time.sleep(down_for)
    part.start()


def _readiness(api):
    try:
        return httpx.get(f"{api.url}/readyz", timeout=NOTICE_SECONDS, verify=NO_TLS).status_code
    except httpx.TransportError:
        return "no answer"
