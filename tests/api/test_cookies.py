import httpx
import pytest

from tests.support.stack import WAIT

OWN_PAGE = {"X-Requested-With": "portal"}


@pytest.fixture
def signed_in(user):
    with httpx.Client(base_url=user.url, timeout=WAIT) as http:
        response = http.post("/api/sign-in", json={"token": user.token}, headers=OWN_PAGE)
        assert {"HttpOnly", "SameSite=lax"} <= set(response.headers["set-cookie"].split("; "))
        yield http


def test_a_cookie_changes_nothing_unless_our_own_page_sends_it(signed_in, user, add_agent):
    add_agent()
    body = {"agentId": "agent", "input": "Go"}

    assert signed_in.post("/api/runs", json=body).json()["code"] == "csrf"
    assert signed_in.post("/api/sign-in", json={"token": user.token}).json()["code"] == "csrf"
    assert user.items("/api/runs") == []
    assert signed_in.post("/api/runs", json=body, headers=OWN_PAGE).status_code == 201


def test_a_cookie_ends_with_its_token_and_cannot_renew_itself(signed_in, admin):
    assert signed_in.get("/api/me").json()["id"] == "requester"
    assert signed_in.post("/api/sign-in-links", headers=OWN_PAGE).status_code == 403

    (token,) = admin.items("/api/users/requester/tokens")
    admin.delete(f"/api/users/requester/tokens/{token['id']}")

    assert signed_in.get("/api/me").status_code == 401


def test_signing_out_ends_a_copy_of_the_cookie_too(signed_in):
    copy = dict(signed_in.cookies)

    signed_in.post("/api/sign-out", headers=OWN_PAGE)

    signed_in.cookies = copy
    assert signed_in.get("/api/me").status_code == 401


def test_a_links_code_is_no_cookie(signed_in, user):
    (name,) = signed_in.cookies
    signed_in.cookies = {name: user.post("/api/sign-in-links")["url"].partition("code=")[2]}

    assert signed_in.get("/api/me").status_code == 401
