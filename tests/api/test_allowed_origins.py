"""Browsers' requests from other origins. The shared server lists `https://app.example.com`."""

import pytest

from orchestrator.domain.origins import parse_origins

LISTED = "https://app.example.com"


def preflight(caller, path, origin=LISTED, headers="authorization,content-type"):
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": headers}
    return caller.http.options(path, headers={"Origin": origin, **asked})


@pytest.mark.parametrize("path", ["/api/agents/agent/ag-ui", "/a2a/agent", "/mcp"])
def test_a_listed_origin_may_send_a_token_but_no_cookie(operator, path):
    response = preflight(operator, path)

    assert (response.status_code, response.headers["access-control-allow-origin"]) == (200, LISTED)
    assert "authorization" in response.headers["access-control-allow-headers"]
    assert "access-control-allow-credentials" not in response.headers


def test_another_origin_is_told_of_the_setting(operator):
    response = preflight(operator, "/api/runs", origin="https://other.example.com")

    assert (response.status_code, response.json()["code"]) == (403, "foreign_origin")
    assert "ORCHESTRATOR_ALLOWED_ORIGINS" in response.json()["detail"]
    assert "access-control-allow-origin" not in response.headers


def test_no_origin_may_send_the_header_that_makes_a_cookie_count(operator):
    assert preflight(operator, "/api/runs", headers="X-Requested-With").status_code == 403


@pytest.mark.parametrize("path", ["/api/runs", "/mcp"])
def test_a_listed_origin_can_read_a_refusal(operator, path):
    response = operator.http.post(path, json={}, headers={"Origin": LISTED})

    assert (response.status_code, response.headers["access-control-allow-origin"]) == (401, LISTED)


def test_origins_are_spelt_as_a_browser_sends_them():
    assert parse_origins("") == set()
    listed = parse_origins("HTTPS://App.example.com:443/, http://localhost:3000")
    assert listed == {LISTED, "http://localhost:3000"}


@pytest.mark.parametrize("entry", ["*", "null", "example.com", "https://*.a.com", f"{LISTED}/x"])
def test_anything_but_an_origin_is_refused(entry):
    with pytest.raises(ValueError, match="is not an origin"):
        parse_origins(entry)
