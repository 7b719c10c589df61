"""Striking one part of the deployment in the middle of a write, and bringing it back."""

import time
from collections import Counter
from datetime import datetime
from threading import Timer

import psutil

from tests.chaos.people import OutOfTime
from tests.support.processes import kill_family

PATIENCE_SECONDS = 90


def moment_of(event):
    return datetime.fromisoformat(event["at"]).timestamp()


class Faults:
    def __init__(self, servers, apis, workers, witness, people):
        self._servers, self._apis, self._workers = servers, apis, workers
        self._witness, self._people = witness, people
        self.struck = Counter()
        self.writes_hit = 0
        self.takeover_seconds = []
        self.drained = []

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
