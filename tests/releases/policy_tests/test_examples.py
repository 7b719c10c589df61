"""The manual's example, and the example repository with its CI script."""

import os
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from tests.support.paths import ROOT
from tests.support.processes import ORCHESTRATOR, environment
from tests.test_docs import examples

PAGE = "docs/how-to/testing-policies.md"


def test_the_manual_shows_what_the_command_prints(offline, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rules = examples(PAGE, "yaml")[0]
    command, _, output = examples(PAGE, "console")[0].partition("\n")

    Path("rules.yaml").write_text(rules)
    assert offline(*command.split()[2:], expect=1) == output

    # As an editor on Windows may save it.
    Path("rules.yaml").write_text(rules.replace(">=", ">"), "utf-8-sig", newline="\r\n")
    assert offline(*command.split()[2:]).endswith("\n2 passed.\n")


def test_the_example_repository_is_reviewed_deployed_and_guarded(admin, tools, tmp_path):
    repository = shutil.copytree(ROOT / "examples/policy-repository", tmp_path / "repository")
    auditor = admin.user("ci", "auditor")

    def ci(step, caller, expect=0, **secrets):
        variables = environment(
            PATH=f"{Path(ORCHESTRATOR).parent}{os.pathsep}{os.environ['PATH']}",
            AGENTIC_PLATFORM_URL=caller.url,
            AGENTIC_TOKEN=caller.token,
            AGENTS_URL=tools.url,
            SHOP_URL=tools.url,
            **secrets,
        )
        done = subprocess.run(
            [repository / "ci.sh", step], env=variables, capture_output=True, text=True
        )
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout

    def policies():
        return {policy["name"]: policy["cedar"] for policy in admin.items("/api/policies")}

    reviewed = ci("review", auditor)
    assert reviewed.startswith("9 passed.\n")
    assert "large-refunds" in reviewed
    assert len(ElementTree.parse(repository / "reports/policies.xml").findall(".//testcase")) == 9
    assert policies() == {}

    ci("deploy", admin, SHOP_TOKEN="a-shop-token")
    deployed = policies()
    assert len(deployed) == 5
    ci("drift", auditor)

    rules = repository / "config/rules/refunds.yaml"
    rules.write_text(rules.read_text().replace("> 100", "> 1000"))
    assert "FAILED a large refund needs finance" in ci(
        "deploy", admin, 1, SHOP_TOKEN="a-shop-token"
    )
    assert policies() == deployed
    assert "large-refunds" in ci("drift", auditor, 2)
