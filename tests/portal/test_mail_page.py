from playwright.sync_api import expect

from tests.support.smtp_server import PASSWORD, SENDER, USERNAME, smtp_server


def test_a_mail_server_is_set_up_and_tested(visit, inspect, admin, width, tmp_path):
    with smtp_server(tmp_path) as smtp:
        page = visit(admin, "/admin/mail-servers")
        page.get_by_role("button", name="New mail server").click()
        for label, value in {
            "Name": "mail",
            "Host": "localhost",
            "Port": str(smtp.settings["port"]),
            "Username": USERNAME,
            "Password": PASSWORD,
            "Sender": SENDER,
            "CA certificate": smtp.settings["caCertificate"],
        }.items():
            page.get_by_label(label, exact=True).fill(value)
        inspect(page, "mail-form")
        page.get_by_role("button", name="Save").click()
        page.get_by_role("link", name="mail", exact=True).click()
        deliveries = page.get_by_role("region", name="Deliveries")

        page.get_by_role("button", name="Send a test").click()
        expect(deliveries).to_contain_text("Set that user's")
        admin.patch("/api/users/admin", {"email": "admin@example.com"})
        page.get_by_role("button", name="Send a test").click()

        expect(deliveries).to_contain_text("A test to admindelivered")
        assert smtp.next("admin")["To"] == "admin@example.com"
        assert admin.get("/api/mail-servers/mail")["remindBeforeSeconds"] == [86_400, 3600]
        inspect(page, "mail")
