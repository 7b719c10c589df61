"""The chart as Helm renders it, starting from the manual's example."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from ruamel.yaml import YAML

from orchestrator_cli.embedded import Program, locate
from tests.support.paths import ROOT
from tests.test_docs import examples

CHART = ROOT / "deploy/agentic-orchestrator"
BASIC, *ADDITIONS = examples("docs/how-to/kubernetes.md", "yaml")


def helm(*arguments, values=()):
    """Each of `values` is the text of a file, or its content."""
    program = locate(Program("helm", "kubernetes-helm", 4))
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.yaml") for number in range(len(values))]
        for file, content in zip(files, values, strict=True):
            file.write_text(content if isinstance(content, str) else json.dumps(content))
        command = [program, *arguments, *(f"--values={file}" for file in files)]
        environment = {"HOME": folder, "PATH": os.defpath}
        return subprocess.run(command, env=environment, capture_output=True, text=True)


def render(*values, release="orchestrator"):
    """Returns the objects by their kind and component."""
    result = helm("template", release, CHART, values=[BASIC, *values])
    assert (result.returncode, result.stderr) == (0, "")
    loader = YAML(typ="safe")
    loader.version = (1, 1)  # as Kubernetes reads it
    objects = [each for each in loader.load_all(result.stdout) if each]
    found = {
        (o["kind"], o["metadata"]["labels"]["app.kubernetes.io/component"]): o for o in objects
    }
    assert len(found) == len(objects)
    return found


def pods(objects):
    """Returns each pod, or its template, by component."""
    return {
        component: each if kind == "Pod" else each["spec"]["template"]
        for (kind, component), each in objects.items()
        if kind in ("Deployment", "Job", "Pod")
    }
