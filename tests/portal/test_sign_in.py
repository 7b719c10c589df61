from playwright.sync_api import expect

from tests.support.stack import Caller


def test_a_token_signs_in_and_no_script_can_read_what_is_kept(visit, inspect, user):
    page = visit(Caller(user.http, None), "/inbox")
    page.get_by_label("Token").fill("ao_wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    inspect(page, "sign-in")

    page.get_by_label("Token").fill(user.token)
    page.keyboard.press("Enter")

    expect(page.get_by_role("banner")).to_contain_text("requester")
    assert page.evaluate("[document.cookie, localStorage.length, sessionStorage.length]") == [
        "",
        0,
        0,
    ]
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()


def test_a_link_signs_in_once(visit, user):
    link = user.post("/api/sign-in-links")["url"]
    first, second = (visit(Caller(user.http, None), "about:blank") for _ in range(2))

    first.goto(link)
    expect(first.get_by_role("banner")).to_contain_text("requester")
    second.goto(link)

    expect(second.get_by_role("alert")).to_contain_text("has been used")
    assert "code=" not in first.url
