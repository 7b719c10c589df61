"""Works out, from what a case says, the facts that the gateway reads from the database."""

from dataclasses import replace
from decimal import Decimal

from orchestrator.domain import facts as names
from orchestrator.domain.errors import Invalid
from orchestrator.domain.facts import Facts
from orchestrator.domain.guardrails import Stage, first_blocking
from orchestrator.domain.json import Json, compact
from orchestrator.engine.gateway.decide import reaches_policies
from orchestrator.engine.gateway.decision import Proposal
from orchestrator.engine.gateway.facts import kinds
from orchestrator.engine.gateway.facts.gather import SOURCES, facts_read, with_facts
from orchestrator.engine.gateway.provenance.sessions import UnusablePath, trusted_parts
from orchestrator.engine.gateway.provenance.timeline import Timeline
from orchestrator.governance.argument_kinds.facts import facts_of
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.governance.totals import shares
from orchestrator.infra.resources.resource import plain_name
from orchestrator.registry.tools.tables import Tool, ToolKind
from orchestrator.releases.policy_tests.cases import PolicyCase
from orchestrator.releases.policy_tests.guardrails import screen
from orchestrator.releases.policy_tests.rules import Rules

_OF_KINDS = {name for source, families in SOURCES if source is kinds.read for name in families}


async def with_case_facts(rules: Rules, case: PolicyCase, proposal: Proposal) -> Proposal:
    snapshot = rules.snapshot
    _check_names(snapshot, case)
    if (tool := reaches_policies(snapshot, proposal)) is None:
        return proposal
    read, enforced = facts_read(snapshot, proposal), proposal.facts_read(snapshot.engine, tool)
    if case.time is None and {names.NOW, names.TIME} & set(map(names.family_of, enforced)):
        raise Invalid("A rule reads the time. Give the case a `time`, or its result would vary.")
    known = Facts(now=case.time)
    for name in names.members_of(names.TOTALS, read):
        known = known.merged(_total(snapshot, case, proposal, name))
    if names.UNTRUSTED_ARGS in read:
        known = known.merged(await _origins(snapshot, case, proposal, tool))
    if tool.kind is ToolKind.CALLER:
        if names.FILES in enforced and case.workspace is None:
            raise Invalid("A rule reads `context.files`. Give the case a `workspace`.")
        found = facts_of(
            tool.spec,
            proposal.arguments,
            read & _OF_KINDS,
            directory=case.working_directory,
            workspace=case.workspace,
        )
        known = known.merged(found)
    elif case.workspace or case.working_directory:
        raise Invalid(
            f"{tool.key!r} does not run in the caller. Remove `workspace` and `workingDirectory`."
        )
    return await with_facts(rules.change.tx, snapshot, replace(proposal, facts=known))


def _check_names(snapshot: PolicySnapshot, case: PolicyCase) -> None:
    for name, value in case.totals.items():
        if (total := snapshot.totals.get(name)) is None:
            known = ", ".join(sorted(snapshot.totals)) or "none"
            raise Invalid(f"No total is named {name!r}. There are: {known}.", place=["totals"])
        if total.sum is None and value % 1:
            raise Invalid(f"{name!r} counts calls, so give it an integer.", place=["totals"])
    for index, call in enumerate(case.earlier_calls):
        if snapshot.tool(plain_name(call.tool)) is None:
            raise Invalid(f"The files have no tool {call.tool!r}.", place=["earlierCalls", index])


def _total(snapshot: PolicySnapshot, case: PolicyCase, proposal: Proposal, name: str) -> Facts:
    total, caller = snapshot.total_rows[name], proposal.caller
    subject = shares.Subject(
        proposal.tool_name, proposal.arguments, proposal.owner_id, caller.user_id, caller.chain
    )
    try:
        shares.keys_of(total, subject)  # A call without a key has no total.
        value = case.totals.get(name, Decimal(0)) + shares.added_by(total.spec, subject)
    except shares.Uncountable as cause:
        return Facts(unknown={names.total_fact(name): str(cause)})
    return Facts(totals={name: shares.as_fact(total.spec, value)})


async def _origins(
    snapshot: PolicySnapshot, case: PolicyCase, proposal: Proposal, tool: Tool
) -> Facts:
    chain, timeline = proposal.caller.chain, Timeline()

    async def stored(stage: Stage, content: Json, tool_name: str | None = None) -> Json:
        """A session holds what the guardrails have left of each message."""
        agents = chain[:1] if stage is Stage.INPUT else chain
        content, hits = await screen(snapshot, case, stage, agents, content, tool_name)
        if hit := first_blocking(hits):
            raise Invalid(f"The session would not get as far as this call. {hit.message}")
        return content

    # Only a key calls a tool that runs in the caller, and a key's word counts only if trusted.
    is_believed = tool.kind is not ToolKind.CALLER or (
        snapshot.agents[chain[0]].spec.trust_user_message
    )
    if case.user_message and is_believed:
        timeline.add_user_text(0, await stored(Stage.INPUT, case.user_message))
    position = 1
    for call in case.earlier_calls:
        name = plain_name(call.tool)
        earlier = snapshot.tool(name)
        assert earlier
        timeline.add_arguments(position, name, await stored(Stage.ARGUMENTS, call.arguments, name))
        result = await stored(Stage.RESULTS, call.result, name)
        parts = [result, None] if isinstance(result, str) else [compact(result), result]
        try:
            trusted = trusted_parts(name, earlier.spec.trusted_result, parts)
        except UnusablePath as error:
            return Facts(unknown={names.UNTRUSTED_ARGS: str(error)})
        timeline.add_result(position + 1, name, parts, trusted)
        position += 2
    arguments = proposal.arguments
    untrusted = (name for name in arguments if timeline.untrusted_leaves(arguments[name], position))
    return Facts(untrusted_args=sorted(untrusted))
