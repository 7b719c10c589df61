"""A guardrail that asks an outside service about each call."""

import json

import pytest
from standardwebhooks import WebhookVerificationError
from starlette.responses import RedirectResponse, Response

from tests.support.agents import Gate, call, echo_results
from tests.support.decision_service import SECRET, decision_service
from tests.support.stack import error_of
from tests.test_docs import examples

ASK = {"verdict": "ask", "reason": "Ada has never paid this much."}
DENY = {"verdict": "deny", "reason": "Ada's account is frozen."}


@pytest.fixture
def approver(admin):
    approver = admin.user("approver")
    policy = {"name": "finance", "approvers": {"users": ["approver"]}, "allowEdit": True}
    admin.post("/api/approval-policies", policy)
    return approver


@pytest.fixture
def service(admin, add_agent, approver, mark):
    paying = call("pay", {"amount": 5, "to": mark})
    add_agent(lambda body: paying if body["messages"][-1]["role"] == "user" else echo_results)
    admin.tool("pay")
    admin.grant("pay")
    with decision_service() as service:
        fields = {"url": service.url, "secret": SECRET, "approvalPolicy": "finance"}
        admin.post("/api/guardrails", {"name": "fraud", "detector": "service", **fields})
        yield service


def denial(user, run):
    result = user.messages(user.ended(run), "tool")[-1]
    assert error_of(result) == "denied"
    return json.loads(result["content"])["error"]["message"]


def decisions(admin, run):
    return sorted(admin.audit(run, type="tool:decision"), key=lambda event: event["at"])


def test_the_service_is_told_the_call_once_and_signed(admin, service, tools, mark):
    admin.patch("/api/guardrails/fraud", {"headers": {"X-Key": "k"}})
    run = admin.user("ada", groups=["sales"]).run()

    (request,), (decision,) = service.requests, decisions(admin, run)
    assert request == {
        "tool": "pay",
        "arguments": {"amount": 5, "to": mark},
        "user": {"id": "ada", "account": "ada", "groups": ["sales"]},
        "chain": ["agent"],
        "tenantId": admin.get("/api/me")["tenantId"],
        "sessionId": run["sessionId"],
        "runId": run["id"],
        "callId": decision["data"]["callId"],
        "isEvaluation": False,
    }
    assert (
        request.keys() == json.loads(examples("docs/how-to/outside-services.md", "json")[0]).keys()
    )
    assert service.headers[0]["x-key"] == "k"
    assert len(tools.calls("pay", to=mark)) == 1
    assert decision["data"]["services"] == [{"guardrail": "fraud", "verdict": "allow"}]
    assert SECRET not in json.dumps([admin.get("/api/guardrails/fraud"), admin.audit()])


def test_the_manuals_service_verifies_and_decides(user, service, monkeypatch):
    monkeypatch.setenv("FRAUD_CHECK_SECRET", SECRET)
    exec(examples("docs/how-to/outside-services.md", "python")[0], manual := {})
    user.run()
    body = json.dumps(service.requests[0], separators=(",", ":")).encode()

    assert manual["decide"](body, dict(service.headers[0])) == {"verdict": "allow"}
    with pytest.raises(WebhookVerificationError):
        manual["decide"](body.replace(b"pay", b"buy"), dict(service.headers[0]))


def test_a_denials_reason_reaches_the_agent_and_not_the_audit_trail(admin, user, service):
    service.answer = DENY
    run = user.run()

    assert denial(user, run) == f"The service 'fraud' denies the call. {DENY['reason']}"
    assert "frozen" not in json.dumps(admin.audit())
    past = admin.get(f"/api/decisions/{decisions(admin, run)[0]['id']}")
    for explanation in past["then"], past["now"]:
        assert (explanation["verdict"], explanation["services"][0]["verdict"]) == ("deny", "deny")


def test_every_odd_answer_denies(admin, user, service, tools, mark):
    odd = [
        {},
        [],
        {"verdict": "ALLOW"},
        {"verdict": True},
        {"verdict": "allow", "arguments": {"amount": 1}},
        {"verdict": "allow", "reason": "x" * 2001},
        Response('{"verdict": "deny", "verdict": "allow"}'),
        Response("[" * 100_000),
        Response(b"\xff"),
        Response(status_code=204),
    ]
    causes = [(answer, "did not answer like") for answer in odd] + [
        (Response('{"verdict": "allow"}', 500), "answered HTTP 500"),
        (RedirectResponse(service.url), "answered HTTP 307"),
        (Response(" " * 2**20 + '{"verdict": "allow"}'), "over 1 MiB"),
        (ASK, "has no `approvalPolicy`"),
    ]
    admin.patch("/api/guardrails/fraud", {"approvalPolicy": None})

    for service.answer, cause in causes:
        assert cause in denial(user, user.run())
    assert tools.calls("pay", to=mark) == []


def test_a_late_answer_denies(admin, user, service):
    service.answer = (gate := Gate()).hold
    admin.patch("/api/guardrails/fraud", {"timeoutSeconds": 0.05})

    assert "did not answer in 0.05 s" in denial(user, user.run())
    gate.open()


def test_allow_lifts_no_rule_and_a_denied_call_is_not_disclosed(admin, user, approver, service):
    forbid = 'forbid (principal, action == Action::"pay", resource);'
    admin.policy(f'@approval("finance") {forbid}')
    assert len(approver.pending(user.run())) == 1

    admin.policy(forbid, "never")
    assert "never" in denial(user, user.run())
    assert len(service.requests) == 1


@pytest.mark.parametrize(("later", "payments"), [(ASK, 1), (DENY, 0)])
def test_it_is_asked_again_after_an_approval(
    admin, user, approver, service, tools, mark, later, payments
):
    service.answer = ASK
    (surface,) = approver.pending(run := user.run())
    service.answer = later
    approver.approve(surface)
    user.ended(run)

    assert ASK["reason"] in json.dumps(surface["envelopes"])
    assert ASK["reason"] not in json.dumps(admin.audit())
    assert len(tools.calls("pay", to=mark)) == payments
    assert len({headers["webhook-id"] for headers in service.headers}) == 2


def test_an_allow_from_before_a_wait_does_not_run(admin, user, approver, service, tools, mark):
    admin.policy('@approval("finance") forbid (principal, action == Action::"pay", resource);')
    (surface,) = approver.pending(run := user.run())
    service.answer = DENY
    approver.approve(surface)

    assert "frozen" in denial(user, run)
    assert tools.calls("pay", to=mark) == []


def test_it_is_asked_about_an_edit(user, approver, service, tools, mark):
    service.answer = ASK
    (surface,) = approver.pending(run := user.run())
    approver.approve(surface, editedArgs={"amount": 2, "to": mark})
    user.ended(run)

    assert [request["arguments"]["amount"] for request in service.requests] == [5, 2]
    assert len(tools.calls("pay", to=mark, amount=2)) == 1


def test_nothing_is_locked_while_it_thinks(admin, user, service, tools, mark):
    gate = Gate()

    async def allow_later():
        await gate.hold()
        return {"verdict": "allow"}

    service.answer = allow_later
    admin.patch("/api/guardrails/fraud", {"timeoutSeconds": 60})
    run = user.run(wait=0)
    gate.wait_reached()
    user.post(f"/api/runs/{run['id']}/cancel")
    gate.open()

    assert user.ended(run)["status"] == "cancelled"
    assert tools.calls("pay", to=mark) == []


def test_log_only_records_the_verdict(admin, user, service, tools, mark):
    service.answer = DENY
    admin.patch("/api/guardrails/fraud", {"action": "log"})
    (decision,) = decisions(admin, user.run())

    assert decision["data"]["services"] == [{"guardrail": "fraud", "verdict": "deny"}]
    assert len(tools.calls("pay", to=mark)) == 1


def test_an_explanation_names_the_service_without_asking_it(admin, service):
    asked = {"agentId": "agent", "tool": "pay", "arguments": {"amount": 5}}
    (named,) = admin.post("/api/decisions/explain", asked)["services"]

    assert (named["guardrail"], named["verdict"], service.requests) == ("fraud", "not_asked", [])


def test_what_a_service_cannot_do_is_refused_when_saved(admin):
    body = {"name": "fraud", "detector": "service", "url": "http://127.0.0.1/", "secret": SECRET}
    refused = [
        ({"secret": None}, "needs `secret`"),
        ({"secret": "short"}, "24 to 64 bytes"),
        ({"stages": ["results"]}, "only about calls"),
        ({"action": "redact"}, "Remove `action`"),
        ({"headers": {"Webhook-Id": "1"}}, "sets `Webhook-Id` itself"),
        ({"detector": "classifier"}, "`secret` is for the detector service"),
    ]

    for fields, cause in refused:
        assert cause in admin.post("/api/guardrails", body | fields, expect=422)["detail"]
