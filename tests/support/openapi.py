"""`make openapi` writes out the schemas that a server serves."""

import json
import tempfile

import httpx

from tests.support.paths import ROOT
from tests.support.processes import Program

COMMITTED = ROOT / "openapi.json"

if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        Program("serve", "--data-dir", folder, cold=True) as serve,
    ):
        for file in (COMMITTED, ROOT / "manifest.schema.json", ROOT / "orchestrator.schema.json"):
            served = httpx.get(f"{serve.url}/{file.name}", timeout=60).json()
            file.write_text(json.dumps(served, indent=1, sort_keys=True) + "\n")
