from playwright.sync_api import expect

from tests.support.siem import TOKEN, siem_server


def test_an_audit_stream_shows_its_error_and_then_catches_up(visit, inspect, admin, width):
    with siem_server() as siem:
        page = visit(admin, "/admin/audit-streams")
        page.get_by_role("button", name="New audit stream").click()
        page.get_by_label("Name", exact=True).fill("siem")
        page.get_by_label("Address", exact=True).fill(siem.url)
        page.get_by_label("Format", exact=True).select_option("splunk")
        inspect(page, "audit-stream-form")
        page.get_by_role("button", name="Save").click()
        page.get_by_role("link", name="siem", exact=True).click()
        delivery = page.get_by_role("region", name="Delivery")

        expect(delivery).to_contain_text("failing")
        expect(delivery).to_contain_text("Check the token in Headers.")
        inspect(page, "audit-stream-failing")
        admin.patch("/api/audit-streams/siem", {"headers": {"Authorization": TOKEN}})

        expect(delivery).to_contain_text("up to date")
        assert siem.positions[0] == 1
        admin.delete("/api/audit-streams/siem")
