"""`orchestrator tools`"""

from tests.support.scripted_tools import serving_bank


def test_listing_and_importing_show_the_derived_name_and_the_unusable_tool(admin, shell):
    with serving_bank(admin) as bank:
        bank.tools = [{"name": "execute"}, {"name": "odd", "inputSchema": {"type": "string"}}]
        listed, imported = shell("tools", "list", "bank"), shell("tools", "import", "bank")
        problem = shell.json("tools", "list", "bank")["items"][1]["problem"]

    for shown in (listed, imported):
        assert "execute  bank_execute" in shown
    assert "does not describe an object" in problem
