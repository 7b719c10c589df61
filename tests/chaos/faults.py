"""Striking one part of the deployment in the middle of a write, and bringing it back."""

import time
from collections import Counter
from datetime import datetime
from threading import Timer

import httpx
import psutil

from tests.chaos.people import ENDED, OutOfTime
from tests.support.failover import read_only
from tests.support.processes import kill_family, wipe_temporal

PATIENCE_SECONDS = 90
NOTICE_SECONDS = 20


def moment_of(event):
    return datetime.fromisoformat(event["at"]).timestamp()


class Faults:
    def __init__(self, deployment, apis, workers, witness, agent, people, outage_seconds):
        self._servers, self._relay = deployment.servers, deployment.relay
        self._apis, self._workers = apis, workers
        self._witness, self._agent, self._people = witness, agent, people
        self._outage_seconds = outage_seconds
        self.struck = Counter()
        self.writes_hit = 0
        self.takeover_seconds = []
        self.drained = []
        self.readiness = []
        """The fault, the status that /readyz was to reach, and the one that it last gave."""
        self.kept_waiting = []
        """Runs as the API showed them while their agent was down."""

    def strike(self, wave, trap):
        try:
            bait = trap.caught.result(PATIENCE_SECONDS)
        except TimeoutError:
            raise OutOfTime from None
        time.sleep(wave.strikes_after)
        self.struck[wave.fault] += 1
        self.writes_hit += sum(write.is_open for write in self._witness.writes)
        if wave.fault == "worker":
            self._kill_worker(self._sender_of(bait), trap)
        elif wave.fault == "stall":
            self._stall(self._sender_of(bait), trap, bait, wave.down_for)
        elif wave.fault == "rolling":
            self._restart_in_turn(self._sender_of(bait), trap)
        elif wave.fault == "read-only":
            self._make_read_only(trap)
        elif wave.fault == "silence":
            self._silence(trap, wave.down_for)
        elif wave.fault == "temporal-wiped":
            wipe_temporal(self._servers.temporal)
            trap.released.set_result(None)
            time.sleep(wave.down_for)
            self._servers.temporal.start()
        elif wave.fault == "agent":
            self._take_agent_down(trap, bait)
        else:
            if wave.fault == "api":
                (part := self._apis[wave.api]).kill()
            else:
                kill_family((part := getattr(self._servers, wave.fault)).pid)
            trap.released.set_result(None)
            time.sleep(wave.down_for)
            part.start()

    def _kill_worker(self, worker, trap):
        ports = _ports_of(worker)
        killed = time.time()
        worker.kill()
        cut_short = [w for w in self._witness.writes if w.is_open and w.port in ports]
        trap.released.set_result(None)
        if len(self._workers) > 1:  # it stays down, so that the time is the standby's
            for write in {w.key: w for w in [trap.caught.result(), *cut_short]}.values():
                self.takeover_seconds.append(self._taken_over(write, killed) - killed)
        worker.start()

    def _restart_in_turn(self, sender, trap):
        """SIGTERM to each process, first to the one whose write is still with the tool."""
        Timer(1, trap.released.set_result, [None]).start()
        for part in dict.fromkeys([sender, *self._apis, *self._workers]):
            assert part.stop() == 0, part.log()
            part.start()
        self.drained.append(trap.caught.result())

    def _stall(self, worker, trap, bait, longer):
        with worker.stalled():
            stalled = time.time()
            trap.released.set_result(None)
            self._taken_over(bait, stalled)
            time.sleep(longer / 10)  # its late result races with the people's answer

    def _make_read_only(self, trap):
        ends = time.monotonic() + self._outage_seconds
        with read_only(self._servers.database_url):
            trap.released.set_result(None)
            self._await_readiness("read-only", 503)
            time.sleep(max(0, ends - time.monotonic()))
        self._await_readiness("read-only", 200)

    def _silence(self, trap, longer):
        """Open connections stay silent for good. New ones are too, until it has been noticed."""
        self._relay.silences_new_connections = True
        self._relay.silence()
        trap.released.set_result(None)
        self._await_readiness("silence", 503)
        time.sleep(longer)
        self._relay.silences_new_connections = False
        self._await_readiness("silence", 200)

    def _await_readiness(self, fault, wanted):
        for api in self._apis:
            deadline, status = time.monotonic() + NOTICE_SECONDS, None
            while status != wanted and time.monotonic() < deadline:
                time.sleep(0.2)
                try:
                    status = httpx.get(f"{api.url}/readyz", timeout=NOTICE_SECONDS).status_code
                except httpx.TransportError:
                    status = "no answer"
            self.readiness.append((fault, wanted, status))

    def _take_agent_down(self, trap, bait):
        """The outage is timed from when the run, whose write has been made, first meets it."""

        def look():
            return self._people.send("requester", "GET", f"/api/runs/{bait.run_id}").json()

        with self._agent.down():
            trap.released.set_result(None)
            while (run := look())["sessionId"] not in self._agent.told_to_wait_at:
                if run["status"] in ENDED:
                    break
                time.sleep(0.2)
            time.sleep(self._outage_seconds)
            self.kept_waiting.append(look())

    def _sender_of(self, write):
        return next(worker for worker in self._workers if write.port in _ports_of(worker))

    def _taken_over(self, write, since):
        """When another worker first did something about this write."""
        while time.time() < since + PATIENCE_SECONDS:
            trail = self._people.send("admin", "GET", "/api/audit", runId=write.run_id, limit=200)
            for event in trail.json()["items"]:
                if event["data"].get("callId") == write.key and moment_of(event) > write.at:
                    return max(moment_of(event), since)
            time.sleep(0.25)
        raise OutOfTime


def _ports_of(worker):
    return {each.laddr.port for each in psutil.Process(worker.process.pid).net_connections("tcp")}
