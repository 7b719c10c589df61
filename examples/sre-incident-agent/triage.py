"""The steps of a triage, one per turn. Each step names the next one in its state patch."""

import re

from agentic_sdk import (
    AgentTurnRequest,
    AgentTurnResponse,
    ToolResult,
    done,
    picker_surface,
    request_tools,
    tool_call,
)

SKILL = "system-operations"
SEVERITIES = {"SEV1": 25, "SEV2": 5, "SEV3": 1}
"""The minimum percentage of failing requests for each severity."""


def begin(request: AgentTurnRequest) -> AgentTurnResponse:
    report = request.messages[-1].content.strip()
    if report.lower().rstrip("?") in ("", "status"):
        return _finish(
            request, request.context.get("incident", "No incident is open. What's wrong?")
        )
    return request_tools(
        "Looking up our services.",
        tool_calls=[tool_call("query_database", {"table": "services"})],
        state_patch={"next": "identify", "report": report},
    )


def identify(request: AgentTurnRequest) -> AgentTurnResponse:
    (result,) = request.tool_results
    if result.error:
        return _finish(request, f"I could not list the services ({result.error}).")
    services = [row["name"] for row in result.structured["rows"]]
    words = re.findall(r"\w+", request.context["report"].lower())
    named = [service for service in services if service in words]
    if len(named) == 1:
        return _investigate(request, named[0])
    return picker_surface(
        "Which service is in trouble?",
        named or services,
        multiple=False,
        state_patch={"next": "take_choice", "services": named or services},
    )


def take_choice(request: AgentTurnRequest) -> AgentTurnResponse:
    selected = request.context["hitl_response"]["action"]["context"].get("selected")
    for service in request.context["services"]:
        if selected == [service]:
            return _investigate(request, service)
    return _finish(request, "None of the services was chosen, so I have stopped.")


def assess(request: AgentTurnRequest) -> AgentTurnResponse:
    measured, runbooks, pages = request.tool_results
    service = request.context["service"]
    if measured.error:
        return _finish(request, f"I could not measure {service} ({measured.error}).")
    percent = measured.structured["percent"]
    finding = f"{percent:g}% of requests to {service} fail"
    severity = next((name for name, least in SEVERITIES.items() if percent >= least), None)
    if severity is None:
        return _finish(request, f"{finding}, which is normal. I opened no ticket.")
    sections = [
        f"Reported: {request.context['report']}",
        f"Runbooks: {_hits(runbooks)}",
        f"On the web: {_hits(pages)}",
        *(skill.instructions for skill in request.skills if skill.name == SKILL),
    ]
    ticket = {"title": finding, "severity": severity, "body": "\n\n".join(sections)}
    return request_tools(
        f"{finding}: that is {severity}. The ticket needs approval.",
        tool_calls=[tool_call("create_ticket", ticket)],
        state_patch={"next": "announce", "finding": finding},
    )


def announce(request: AgentTurnRequest) -> AgentTurnResponse:
    (result,) = request.tool_results
    if result.error:
        finding = request.context["finding"]
        return _finish(request, f"{finding}, but I have no ticket for it ({result.error}).")
    # Read this from the result, because the approver may have edited the arguments.
    incident = "{id} ({severity}): {title}.".format_map(result.structured)
    return request_tools(
        tool_calls=[tool_call("post_to_slack", {"channel": "#incidents", "text": incident})],
        state_patch={"next": "conclude", "incident": incident},
    )


def conclude(request: AgentTurnRequest) -> AgentTurnResponse:
    error = request.tool_results[0].error
    told = f"I could not tell #incidents ({error})." if error else "I told #incidents."
    return _finish(request, f"Opened {request.context['incident']} {told}")


STEPS = {step.__name__: step for step in (begin, identify, take_choice, assess, announce, conclude)}


def _investigate(request: AgentTurnRequest, service: str) -> AgentTurnResponse:
    return request_tools(
        f"Investigating {service}.",
        tool_calls=[
            tool_call("run_script", {"script": "error_rate", "service": service}),
            tool_call("search_knowledge_base", {"query": f"{service} {request.context['report']}"}),
            # Leave out the report, which may contain details that must stay in the company.
            tool_call("web_search", {"query": f"{service} provider outage"}),
        ],
        state_patch={"next": "assess", "service": service},
    )


def _hits(result: ToolResult) -> str:
    if result.error:
        return f"the search failed ({result.error})"
    return " ".join(result.structured["hits"]) or "nothing found"


def _finish(request: AgentTurnRequest, reply: str) -> AgentTurnResponse:
    """Ends the run. Earlier state patches are dropped, so this one passes on the open incident."""
    incident = request.context.get("incident")
    return done(reply, state_patch={"incident": incident} if incident else {})
