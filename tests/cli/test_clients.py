from tests.support.oauth_client import OAuthClient
from tests.test_docs import examples


def test_the_guides_agent_takes_a_client_until_it_is_revoked(shell, admin, tmp_path):
    (file := tmp_path / "agents.yaml").write_text(*examples("docs/how-to/mcp-sign-in.md", "yaml"))
    shell("apply", file)
    client = OAuthClient(admin, "helpdesk", client_name="[bold]Editor")
    tokens = client.connect(admin.user("ada@example.com", groups=["support"]))
    assert client.is_signed_in(tokens)

    (connection,) = shell.json("clients", "list", "--user", "ada@example.com")
    assert "[bold]Editor" in shell("clients", "list", "--agent", "helpdesk")
    assert shell.json("clients", "list", "--user", "admin") == []
    shell("clients", "revoke", connection["id"])

    assert not client.is_signed_in(tokens)
