from urllib.parse import quote

from tests.support.stack import connected


def test_a_request_in_one_persons_name_is_refused_with_anothers_cookie(admin):
    ana = admin.user("ana@example.com", "admin")
    tenant = admin.get("/api/me")["tenantId"]
    portal = {"X-Requested-With": "portal"}
    with connected(admin.url, None) as browser:
        browser.post("/api/sign-in", {"token": ana.token}, headers=portal)

        def stop(shown, **options):
            headers = portal | {"X-Signed-In-As": shown}
            return browser.post("/api/stops", {"tenant": True}, headers=headers, **options)

        for shown in (f"{tenant}/admin", "elsewhere/ana%40example.com", ""):
            assert stop(shown, expect=409)["code"] == "signed_in_as_another"
        assert admin.items("/api/stops") == []
        assert stop(f"{tenant}/{quote('ana@example.com')}")["ownerId"] == "ana@example.com"
