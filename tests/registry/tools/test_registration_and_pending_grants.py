"""An administrator who registers functions approves only what their code asks for."""

from tests.registry.tools.test_function_registration import REFUND, outcomes, register


def test_a_developers_request_to_drop_an_approval_policy_stays_a_request(admin):
    developer, grant = admin.user("dev", "developer"), "/api/grants/shop.refund"
    register(developer, REFUND)
    register(admin, REFUND)
    admin.post("/api/approval-policies", {"name": "finance", "approvers": {"groups": ["finance"]}})
    admin.patch(grant, {"conditions": {"requireApproval": True, "approvalPolicy": "finance"}})
    developer.patch(grant, {"conditions": {"requireApproval": True, "approvalPolicy": None}})
    assert admin.get(grant)["requestedChange"]

    again = register(admin, REFUND)

    assert admin.get(grant)["conditions"].get("approvalPolicy") == "finance"
    assert outcomes(again) == [("unchanged", "requested", True)]
    assert "Approve or reject" in again["warnings"][0]
