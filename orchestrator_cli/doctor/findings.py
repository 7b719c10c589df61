"""What a check reports, and the time limit that every check runs under."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import StrEnum

from orchestrator.domain.errors import Problem
from orchestrator.infra.db.database import is_outage
from orchestrator.registry.credentials.scrubbing import Scrubber
from orchestrator_cli.settings import StartupError

_STEPS = 10


class Status(StrEnum):
    OK = "ok"
    NOTE = "note"
    """It may be as intended, so it does not change the exit code."""
    WRONG = "wrong"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Verdict:
    status: Status
    detail: str
    remedy: str | None = None


def ok(detail: str) -> Verdict:
    return Verdict(Status.OK, detail)


def note(detail: str, remedy: str) -> Verdict:
    return Verdict(Status.NOTE, detail, remedy)


def wrong(detail: str, remedy: str) -> Verdict:
    return Verdict(Status.WRONG, detail, remedy)


def sentence(cause: object) -> str:
    text = " ".join(str(cause).split()).rstrip(".") or type(cause).__name__
    return f"{text[0].upper()}{text[1:]}."


def wrong_from_message(message: object, remedy: str) -> Verdict:
    """Takes the message's last sentence as the remedy, or `remedy` if it has only one."""
    cause, _, advice = sentence(message).rpartition(". ")
    return wrong(f"{cause}.", advice) if cause else wrong(advice, remedy)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def some_of(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    detail: str
    remedy: str | None


class Report:
    def __init__(self, seconds: float):
        self.seconds = seconds
        self.scrubber = Scrubber()
        self.findings: dict[str, Finding] = {}

    def add(self, check: str, verdict: Verdict, scrubber: Scrubber | None = None) -> None:
        def clean(text: str) -> str:
            return self.scrubber.text(scrubber.text(text) if scrubber else text)[:1000]

        remedy = verdict.remedy and clean(verdict.remedy)
        self.findings[check] = Finding(check, verdict.status, clean(verdict.detail), remedy)

    def skip(self, *checks: str, until: str) -> None:
        for check in checks:
            self.add(check, Verdict(Status.SKIPPED, f"Put `{until}` right first."))

    async def check(
        self,
        name: str,
        work: Callable[[], Awaitable[Verdict]],
        remedy: str,
        scrubber: Scrubber | None = None,
    ) -> bool:
        """Returns whether it passed. `remedy` is for work that hangs or raises."""
        task = asyncio.ensure_future(work())
        # Wait in steps, so that a pause of this process is not blamed on what it checks.
        for _ in range(_STEPS):
            await asyncio.wait([task], timeout=self.seconds / _STEPS)
        if not task.done():
            task.cancel()
            verdict = wrong(f"No answer within {self.seconds:g} s.", remedy)
        elif error := task.exception():
            verdict = _from_error(error, remedy)
        else:
            verdict = task.result()
        self.add(name, verdict, scrubber)
        return verdict.status is not Status.WRONG


def _from_error(error: BaseException, remedy: str) -> Verdict:
    if isinstance(error, Exception) and is_outage(error):
        cause = sentence(getattr(error, "orig", error))
        return wrong(cause, "Check that PostgreSQL runs, and check ORCHESTRATOR_DATABASE_URL.")
    if isinstance(error, Problem | StartupError):
        return wrong_from_message(error, remedy)
    return wrong(sentence(getattr(error, "orig", error)), remedy)
