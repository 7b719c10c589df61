"""`make openapi` writes the document that a server serves to `openapi.json`."""

import json
import tempfile
from pathlib import Path

import httpx

from tests.support.processes import Program

COMMITTED = Path(__file__).parents[2] / "openapi.json"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Program("serve", "--data-dir", folder) as serve:
        served = httpx.get(f"{serve.url}/openapi.json", timeout=60).json()
    COMMITTED.write_text(json.dumps(served, indent=1, sort_keys=True) + "\n")
