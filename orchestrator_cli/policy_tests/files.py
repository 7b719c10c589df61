"""Runs the cases in configuration files, and reports errors at their lines."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from agentic_sdk.cli.output import CommandError
from orchestrator.domain.errors import Problem
from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import parse_model
from orchestrator.infra.clients.mcp import HttpServer, McpConfig, load_mcp_config
from orchestrator.infra.yaml_files import YamlError
from orchestrator.releases.policy_tests.cases import PolicyCase
from orchestrator.releases.policy_tests.coverage import Coverage
from orchestrator.releases.policy_tests.rules import DECIDING, Rules, load_rules
from orchestrator.releases.policy_tests.runner import CaseResult, run_case
from orchestrator_cli.configuration_file import Files, Item, load_paths
from orchestrator_cli.policy_tests.variables import with_stand_ins

_OTHER_KINDS = (
    *("identityProviders", "credentials", "skills", "skillAssignments", "prices", "budgets"),
    *("memorySettings", "datasets", "webhooks", "mailServers", "slackApps"),
    *("auditStreams", "schedules"),
)


@dataclass(frozen=True)
class CaseReport:
    name: str
    item: Item
    result: CaseResult
    seconds: float


@dataclass(frozen=True)
class Report:
    cases: list[CaseReport]
    unreached: list[str]
    warnings: list[str]

    def count(self, status: str) -> int:
        return sum(case.result.status == status for case in self.cases)


async def run_files(paths: Sequence[Path], variables: Mapping[str, str]) -> Report:
    try:
        files = load_paths(paths)
        rules = await _rules(files, variables)
        cases = _cases(files.tests)
    except YamlError as error:
        raise CommandError(str(error), "invalid_file") from None
    if not cases:
        raise CommandError(
            "The files have no `tests`. Add some, each like "
            "{name: …, agent: …, tool: …, arguments: {…}, expect: allow}.",
            "no_tests",
        )
    coverage, reports = Coverage(rules), []
    for item, case in zip(files.tests, cases, strict=True):
        began = time.perf_counter()
        result = await run_case(rules, case, coverage)
        reports.append(CaseReport(case.name, item, result, time.perf_counter() - began))
    return Report(reports, coverage.unreached, list(dict.fromkeys(rules.change.warnings)))


async def _rules(files: Files, variables: Mapping[str, str]) -> Rules:
    _refuse_unknown_kinds(files)
    resources = {
        name: [_body(item, variables) for item in files.resources.get(name, ())]
        for name in DECIDING
    }
    try:
        return await load_rules(resources, _declared_servers(variables))
    except Problem as problem:
        raise files.error(problem.place[1:], problem.detail) from None


def _refuse_unknown_kinds(files: Files) -> None:
    if not (others := [name for name in files.resources if name not in DECIDING]):
        return
    known = [*DECIDING, *_OTHER_KINDS]
    for name in others:
        if name not in known:
            raise files.error(
                [name], f"There is no resource {name!r}. There are: {', '.join(known)}."
            )


def _body(item: Item, variables: Mapping[str, str]) -> JsonObject:
    if not isinstance(body := with_stand_ins(item, variables), dict):
        raise item.error((), "Each item must hold keys and values, such as `name: refunds`.")
    return body


def _declared_servers(variables: Mapping[str, str]) -> McpConfig:
    if not (path := variables.get("ORCHESTRATOR_MCP_CONFIG")):
        return McpConfig()
    try:
        declared = load_mcp_config(Path(path))
    except ValueError as error:
        raise CommandError(f"ORCHESTRATOR_MCP_CONFIG: {error}", "invalid_file") from None
    # Their programs and secrets need not be on this machine.
    absent = dict.fromkeys(declared.problems, HttpServer("https://unset.invalid", ()))
    return McpConfig(declared.servers | absent, names=declared.names)


def _cases(items: Sequence[Item]) -> list[PolicyCase]:
    cases: dict[tuple[str, str], PolicyCase] = {}
    for item in items:
        try:
            case = parse_model(PolicyCase, item.value)
        except Problem as problem:
            raise item.error(problem.place, problem.detail) from None
        if cases.setdefault((item.document.source, case.name), case) is not case:
            raise item.error((), f"This file has two cases named {case.name!r}. Rename one.")
    return list(cases.values())
