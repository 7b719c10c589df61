"""`orchestrator tools`"""

from tests.support.scripted_tools import serving_bank


def test_listing_and_importing_show_the_derived_name_and_the_unusable_tool(admin, shell):
    with serving_bank(admin) as bank:
        bank.tools = [{"name": "execute"}, {"name": "odd", "inputSchema": {"type": "string"}}]
        outputs = [shell.shown("tools", command, "bank") for command in ("list", "import")]

    for shown in outputs:
        assert "execute  bank_execute" in shown
        assert "does not describe an object" in shown
