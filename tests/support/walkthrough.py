"""Follows a page of the manual in one shell, as a reader would."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.paths import ROOT
from tests.support.processes import ORCHESTRATOR, environment

_BLOCK = re.compile(r"(?:Save this as `([^`]+)`[^\n]*\n\n)?^```(\w+)\n(.*?)^```", re.S | re.M)
_END = "--- the end of a step ---"
_VARYING = {
    r"[0-9a-f]{8}-[0-9a-f-]{27}|\b[0-9a-f]{32,64}\b|(?<= )[\w-]{43}(?= \(pinned)": "ID",
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.+Z]*|[\d.]+ s\b": "TIME",
    # A run's last event is written after its caller has been answered, so its place varies.
    r"\d+(?= events)|(?<=position )\d+|(?<=Line )\d+": "NUMBER",
    r"[ ─]+": " ",
}


def without_ids_and_times(output):
    for pattern, name in _VARYING.items():
        output = re.sub(pattern, name, output)
    return [line.strip() for line in output.strip().splitlines()]


def require_shell_programs():
    if missing := [program for program in ("bash", "curl", "jq") if not shutil.which(program)]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"Not installed: {missing}")


def follow(page, heading, admin, folder, replacements):
    """Saves the files and runs the `sh` blocks after the heading.

    A block must print what the `text` block after it shows. With none after it, it must succeed.
    `replacements` maps what the page says, such as an address, to the real thing.
    """
    require_shell_programs()
    text = (ROOT / page).read_text()
    text = text[text.index(heading) :]
    for shown, real in ({"http://127.0.0.1:4000/": f"{admin.url}/"} | replacements).items():
        text = text.replace(shown, real)
    steps = []
    for name, language, block in _BLOCK.findall(text):
        if name:
            (folder / name).write_text(block)
        elif language == "sh":
            steps.append([block, None])
        else:
            assert (language, steps[-1][1]) == ("text", None), block
            steps[-1][1] = block

    path = f"{Path(ORCHESTRATOR).parent}{os.pathsep}{os.environ['PATH']}"
    settings = {"AGENTIC_PLATFORM_URL": admin.url, "AGENTIC_TOKEN": admin.token}
    script = "".join(f'{commands}echo "{_END}$?"\n' for commands, _ in steps)
    printed = subprocess.run(
        ["bash", "-c", f"exec 2>&1\n{script}"],
        cwd=folder,
        env=environment(PATH=path, COLUMNS=100, NO_COLOR=1, no_proxy="127.0.0.1", **settings),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout

    outcomes = re.findall(rf"(.*?){_END}(\d+)\n", printed, re.S)
    for (commands, shown), (output, status) in zip(steps, outcomes, strict=True):
        if shown is None:
            assert status == "0", commands + output
        else:
            assert without_ids_and_times(output) == without_ids_and_times(shown), commands + output
