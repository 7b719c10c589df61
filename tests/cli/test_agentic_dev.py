import os
from pathlib import Path

from tests.cli.shell import Agentic
from tests.support.node import node
from tests.support.paths import ROOT

NODE_MODULES = ROOT / "sdk/typescript/node_modules"


def test_a_typescript_entry_runs_once_the_project_has_tsx(tmp_path):
    (tmp_path / "agentic.yaml").write_text("entry: agent.ts\nport: 8123\n")
    (tmp_path / "kinds.ts").write_text("export type Port = string | undefined;")
    (tmp_path / "agent.ts").write_text(
        "import { Port } from './kinds.js';"
        "const port: Port = process.env.AGENTIC_PORT; console.log(`Given ${port}`);"
    )
    agentic = Agentic(PATH=f"{Path(node()).parent}{os.pathsep}{os.environ['PATH']}")

    with agentic.start("dev", terminal=False, cwd=tmp_path) as dev:
        assert "npm install --save-dev tsx" in dev.ends(1)

    (tmp_path / "node_modules").symlink_to(NODE_MODULES)
    with agentic.start("dev", terminal=False, cwd=tmp_path) as dev:
        dev.until("agent.ts ended")
        assert "Given 8123" in dev.text
