from playwright.sync_api import expect

from tests.support.identity_provider import identity_provider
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


def test_the_company_signs_in_and_the_page_asked_for_opens(visit, inspect, admin):
    with identity_provider() as provider:
        provider.connect(admin)
        provider.person("ana", "platform")
        door = f"/sign-in/{admin.get('/api/me')['tenantId']}"
        page = visit(Caller(admin.http, None), door, also=[provider.issuer])

        def log_in(name):
            page.get_by_role("button", name="Continue with Example Inc.").click()
            page.get_by_label("Login").fill(name)
            page.keyboard.press("Enter")

        log_in("nobody")
        expect(page.get_by_role("alert")).to_contain_text("access_denied")
        assert "state=" not in page.url
        inspect(page, "company-sign-in")
        page.goto("/admin/identity-providers/company")
        log_in("ana")

        expect(page.get_by_role("banner")).to_contain_text("ana@example.com")
    expect(page.get_by_text(f"{admin.url}{door}/company")).to_be_visible()
    inspect(page, "identity-provider")
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Provider group").first.fill("everyone")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    first, *_ = admin.get("/api/identity-providers/company")["mappings"]
    assert first == {"providerGroup": "everyone", "roles": ["user"], "groups": []}
