"""The forms for totals, tags, kinds of argument and trust."""

from playwright.sync_api import expect

from tests.portal.test_configure import press, save


def takes(**types):
    return {"type": "object", "properties": {name: {"type": of} for name, of in types.items()}}


def test_a_tool_and_an_agent_are_labelled_and_other_edits_keep_the_labels(visit, inspect, admin):
    schema = takes(source="string", to="string", note="string")
    admin.tool("send", mcpEndpoint="mcp://tools/pay", inputSchema=schema)
    labels = {
        "tags": ["production", "mail"],
        "argumentKinds": {"source": "path", "to": "email"},
        "baseDirectory": "/data",
        "trustedResult": ["$.id", "$.sent[*].at"],
    }

    def saved():
        tool = admin.get("/api/tools/send")
        return {name: tool[name] for name in labels}

    page = visit(admin, "/admin/tools/send")
    press(page, "Edit")
    page.get_by_label("Tags").fill("production, mail")
    page.get_by_label("source", exact=True).select_option("File path")
    page.get_by_label("to", exact=True).select_option("Email address")
    page.get_by_label("Base directory").fill("/data")
    page.get_by_label("Trusted result").select_option("Only some parts")
    page.get_by_label("Trusted parts").fill("$.id\n$.sent[*].at\n")
    inspect(page, "tool-labels-form")
    save(page)
    assert saved() == labels
    expect(page.get_by_role("main")).to_contain_text("source: path")
    inspect(page, "tool-labels")

    press(page, "Edit")
    page.get_by_label("Description").fill("Mails a file.")
    save(page)
    assert saved() == labels

    expect(page.get_by_role("main")).to_contain_text("Mails a file.")
    press(page, "Edit")
    page.get_by_label("to", exact=True).select_option("No kind")
    page.get_by_label("Trusted result").select_option("The whole result")
    page.get_by_label("Tags").fill("")
    save(page)
    changed = {"tags": [], "argumentKinds": {"source": "path"}, "trustedResult": True}
    assert saved() == labels | changed

    admin.post("/api/agents", {"name": "support"})
    page.goto("/admin/agents/support")
    for field, typed in (("Tags", "external"), ("Description", "Answers customers.")):
        press(page, "Edit")
        page.get_by_label(field).fill(typed)
        save(page)
        expect(page.get_by_role("main")).to_contain_text(typed)
    assert admin.get("/api/agents/support")["tags"] == ["external"]


def test_a_total_is_made_from_the_arguments_that_its_tools_share(visit, inspect, admin):
    shared = {"amount": "number", "customer": "string", "items": "array"}
    admin.tool("refund", mcpEndpoint="mcp://tools/pay", inputSchema=takes(**shared, order="string"))
    admin.tool("credit", mcpEndpoint="mcp://tools/lookup", inputSchema=takes(**shared))

    page = visit(admin, "/admin/totals")
    press(page, "New total")
    page.get_by_label("Name").fill("refunded")
    page.get_by_label("Add a tool").select_option("refund")
    expect(page.get_by_label("args.order")).to_be_visible()
    page.get_by_label("Add a tool").select_option("credit")
    keys = page.get_by_role("group", name="Separately for each").locator("label")
    expect(keys).to_have_text(["user", "agent", "session", "args.amount", "args.customer"])
    page.get_by_label("Adds up").select_option("amount")
    page.get_by_label("args.customer").check()
    page.get_by_label("Length").fill("24")
    inspect(page, "total-form")
    save(page)
    total = {
        "tools": ["refund", "credit"],
        "sum": "amount",
        "per": ["args.customer"],
        "windowSeconds": 86400,
    }
    assert admin.get("/api/totals/refunded").items() >= total.items()
    expect(page.get_by_role("table")).to_contain_text("1 day")
    inspect(page, "totals")

    page.get_by_role("link", name="refunded").click()
    press(page, "Edit")
    press(page, "Remove credit")
    page.get_by_label("Length").fill("7")
    save(page)
    changed = {"tools": ["refund"], "windowSeconds": 7 * 86400}
    assert admin.get("/api/totals/refunded").items() >= (total | changed).items()
    inspect(page, "total")
