"""What a policy can see of a call besides its arguments and its caller.

The gateway works these facts out before it decides, so that deciding stays pure.
"""

from collections.abc import Collection
from decimal import Decimal
from enum import StrEnum
from typing import Self

from pydantic import StrictInt

from orchestrator.domain.clock import Moment
from orchestrator.domain.model import Model

# The names of the facts. Most are the attribute of `context` that a statement reads.
NOW = "now"
TIME = "time"
RESOURCE = "resource"
AGENT_TAGS = "agentTags"
TOTALS = "totals"
UNTRUSTED_ARGS = "untrustedArgs"
PATHS = "paths"
HOSTS = "hosts"
EMAIL_DOMAINS = "emailDomains"
PROGRAMS = "programs"
SQL = "sql"
FILES = "files"
COMMANDS = "commands"


def total_fact(name: str) -> str:
    return f"{TOTALS}.{name}"


def time_fact(zone: str) -> str:
    return f"{TIME}.{zone}"


def family_of(fact: str) -> str:
    """Returns `totals` for `totals.refunded`, `time` for `time.UTC`, and otherwise the name."""
    return fact.partition(".")[0]


def members_of(family: str, facts: Collection[str]) -> list[str]:
    """Returns the names of the totals, or the time zones, among these facts."""
    return sorted(fact.partition(".")[2] for fact in facts if family_of(fact) == family)


class Paths(Model):
    all_under: list[str]
    any_under: list[str]


class Place(StrEnum):
    """Where a file is, or what it is. One file may have several places."""

    PROJECT = "project"
    OUTSIDE = "outside"
    UNKNOWN = "unknown"
    SECRET = "secret"
    TOOLING = "tooling"
    PROTECTED = "protected"


class Files(Model):
    read: list[Place]
    written: list[Place]
    deleted: list[Place]


class Sql(Model):
    kinds: list[str]
    tables: list[str]


class ResourceFacts(Model):
    """The tool that is called. The agent that a delegation invokes has only tags."""

    category: str = ""
    risk_level: str = ""
    server: str = ""
    tags: list[str] = []


class Note(Model):
    """A fact in words, for an approver. It may quote the call's content."""

    fact: str
    text: str
    argument: str | None = None


class Facts(Model):
    """The facts about one call. Those that no statement reads are left out."""

    now: Moment | None = None
    resource: ResourceFacts | None = None
    agent_tags: dict[str, list[str]] | None = None
    """The tags of each agent in the chain, by its id."""
    totals: dict[str, StrictInt | Decimal] = {}
    """An integer for a count, and a decimal for a sum."""
    untrusted_args: list[str] | None = None
    paths: Paths | None = None
    hosts: list[str] | None = None
    email_domains: list[str] | None = None
    programs: list[str] | None = None
    sql: Sql | None = None
    files: Files | None = None
    commands: list[str] | None = None
    unknown: dict[str, str] = {}
    """Why each of these facts could not be worked out. A cause never quotes a value."""
    notes: list[Note] = []

    def answers(self, fact: str) -> bool:
        """Returns whether it holds the fact, or the reason why there is none."""
        family, _, member = fact.partition(".")
        if fact in self.unknown:
            return True
        if family == TOTALS:
            return member in self.totals
        return getattr(self, _FIELDS[NOW if family == TIME else family]) is not None

    def merged(self, other: "Facts") -> Self:
        stated = {name: value for name, value in other if value is not None}
        joined = {
            "totals": self.totals | other.totals,
            "unknown": self.unknown | other.unknown,
            "notes": self.notes + other.notes,
        }
        return self.model_copy(update=stated | joined)

    def without_content(self, declared_arguments: Collection[str]) -> "Facts":
        """Returns what the audit trail may keep for ever: nothing that a user or agent wrote."""
        untrusted = self.untrusted_args
        return Facts(
            now=self.now,
            resource=self.resource,
            agent_tags=self.agent_tags,
            totals={name: value for name, value in self.totals.items() if isinstance(value, int)},
            untrusted_args=untrusted and [name for name in untrusted if name in declared_arguments],
            unknown=self.unknown,
        )


_FIELDS = {field.alias: name for name, field in Facts.model_fields.items()}
NO_FACTS = Facts()
