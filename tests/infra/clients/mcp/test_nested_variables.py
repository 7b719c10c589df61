"""A variable inside another's default is refused, since half of it would reach the server."""

from pathlib import Path

import pytest

from orchestrator.infra.clients.mcp.config_variables import Variables


def test_a_variable_in_a_default_is_refused_by_its_place(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "t")
    variables = Variables(Path("/project"), {})

    assert variables.expand("${SHOP_TOKEN:-$none}", "shop.url") == "t"
    with pytest.raises(ValueError, match=r"shop\.url: a default cannot hold a variable"):
        variables.expand("${SHOP_TOKEN:-${TOKEN}}", "shop.url")
