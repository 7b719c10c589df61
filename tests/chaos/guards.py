"""Guards that `--without` takes out of a copy of the source, to show that each verdict can fail."""

import os
import shutil
import sys
from dataclasses import dataclass

from tests.support.paths import ROOT


@dataclass(frozen=True)
class Guard:
    breaks: str
    options: str
    """A short experiment that needs the guard."""
    file: str | None = None
    code: str = ""
    replacement: str = ""


_ATTEMPT = (
    "        with cancellation.watch(self._database, self._notifications, key.run_id) as watch:\n"
)
_KEEP = "        self.__dict__.setdefault('kept', []).append({})\n" + _ATTEMPT
_GATEWAY, _ADMIT = "orchestrator/engine/gateway/gateway.py", "orchestrator/engine/gateway/admit.py"
_FEW = "--runs 1 --tools pay --apis 1 --workers 1"
_LEAKY = "--runs 160 --tools reserve --faults cut --apis 1 --workers 2"

GUARDS = {
    "policies": Guard(
        "no write unauthorised",
        "--runs 60 --faults cut --apis 1 --workers 1",
        "orchestrator/engine/gateway/decide.py",
        "    (standard.cedar_policies, ALL - APPROVAL),\n",
    ),
    "ledger": Guard(
        "none repeated",
        f"{_FEW} --faults worker",
        _GATEWAY,
        "return await self._outcomes.lost(tx, run, call, loss)",
        "call.status = CallStatus.DECLARED",
    ),
    "synchronous-standby": Guard(
        "no 2xx lost", "--runs 200 --tools pay --faults failover --apis 1 --workers 1 --patience 30"
    ),
    "recovery": Guard(
        "no run stuck",
        "--runs 20 --tools pay --faults temporal-wiped --apis 1 --workers 1 --patience 30",
        "orchestrator/infra/workflows/recovery.py",
        "while await self._check_batch() and self._after:",
        "while False:",
    ),
    "total-lock": Guard(
        "no total exceeded",
        "--runs 100 --tools spend --faults cut --apis 1 --workers 2",
        "orchestrator/governance/totals/entries.py",
        "await tx.lock(int.from_bytes(key[:8], signed=True))",
        "pass",
    ),
    "refresh-lock": Guard(
        "no refresh token spent twice",
        "--runs 100 --tools publish --faults temporal --apis 1 --workers 3",
        "orchestrator/registry/connections/queries.py",
        ".with_for_update()",
    ),
    # No one line keeps a process from growing, so these two plant a leak.
    "freeing-memory": Guard(
        "memory flat", _LEAKY, _GATEWAY, _ATTEMPT, _KEEP.format("b'x' * 2_000_000")
    ),
    "closing-sockets": Guard(
        "connections flat",
        _LEAKY,
        _GATEWAY,
        _ATTEMPT,
        _KEEP.format("__import__('socket').socket()"),
    ),
    "audit": Guard(
        "no effect without its event",
        f"{_FEW} --faults api",
        _ADMIT,
        'decided.audit(tx, verdict="allow", attempt=call.attempt, approvalId=approval_id)',
    ),
    "stream-position": Guard(
        "no stream with a gap or a repeat",
        f"{_FEW} --faults api",
        "orchestrator/engine/runs/stream_reader.py",
        "self.after = after",
        "self.after = 0",
    ),
    "draining": Guard(
        "no write cut short by a restart",
        f"{_FEW} --faults rolling",
        "activities/interceptor.py",
        "GRACEFUL_SHUTDOWN_TIMEOUT = timedelta(seconds=15)",
        "GRACEFUL_SHUTDOWN_TIMEOUT = timedelta(seconds=0)",
    ),
    "outage-status": Guard(
        "no internal error",
        f"{_FEW} --faults postgres",
        "orchestrator/api/errors.py",
        "if is_outage(error):",
        "if False:",
    ),
    "readiness": Guard(
        "no outage hidden from /readyz",
        f"{_FEW} --faults read-only",
        "orchestrator/api/routes/public.py",
        "    if not services.notifications.listening.is_set():",
        "    return JSONResponse({})\n    if False:",
    ),
    "retry-after": Guard(
        "no Retry-After ignored",
        f"{_FEW} --faults agent --outage 2",
        "orchestrator/engine/turns/drivers/agui/errors.py",
        ", retry_after=retry_after(response.headers)",
    ),
    "agent-outage": Guard(
        "no wait for an agent hidden",
        f"{_FEW} --faults agent --outage 2",
        "orchestrator/engine/runs/schemas.py",
        '"waiting_for_agent": outage,',
        '"waiting_for_agent": None,',
    ),
}


def patched(guard):
    source = (ROOT / guard.file).read_text()
    assert source.count(guard.code) == 1, f"{guard.file} has changed. Update GUARDS to match."
    return source.replace(guard.code, guard.replacement)


def remove(guard, folder):
    """Processes that start from here on import a copy of the package that lacks the guard."""
    package = guard.file.partition("/")[0]
    shutil.copytree(ROOT / package, folder / package)
    (folder / guard.file).write_text(patched(guard))
    sys.path.insert(0, str(folder))
    os.environ["PYTHONPATH"] = os.pathsep.join([str(folder), str(ROOT)])
    os.environ["PYTHONSAFEPATH"] = "1"  # or the working directory would come first
