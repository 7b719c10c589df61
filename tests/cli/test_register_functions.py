"""`agentic register FILE`, and the README's and the manual's first governed calls."""

import asyncio
import logging
import re
import runpy
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

import pytest

import agentic_sdk
from agentic_sdk.registration import declarations
from tests.cli.shell import Agentic
from tests.support.paths import ROOT
from tests.support.processes import environment
from tests.test_docs import examples

HOW_TO = "docs/how-to/governed-functions.md"
SHOP, WITHOUT_WAITING, FROM_PYTHON = examples(HOW_TO, "python")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    for name in ("shop", "agentic_program"):
        sys.modules.pop(name, None)


def settings_from(exports):
    lines = [shlex.split(line) for line in exports.splitlines()]
    assert {line[0] for line in lines} == {"export"}
    return dict(line[1].split("=", 1) for line in lines)


def in_a_process(admin, arguments):
    """The functions that other tests have decorated in this process would be found too."""
    variables = environment(AGENTIC_PLATFORM_URL=admin.url, AGENTIC_TOKEN=admin.token)
    command = [*Agentic.program, *shlex.split(arguments)]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done


def register_as_shown(admin, page, monkeypatch):
    arguments = re.search(r'eval "\$\(agentic (.*)\)"', "".join(examples(page, "sh")))[1]
    done = in_a_process(admin, arguments)
    for name, value in settings_from(done.stdout).items():
        monkeypatch.setenv(name, value)
    return done.stderr


def run_as_main(program):
    with asyncio.Runner():  # The framework's `run_sync` would leave a loop of its own open.
        runpy.run_path(program, run_name="__main__")


def run_with_one_approval(admin, program):
    """Runs the program, and approves the request that it prints a link to."""
    said = SimpleQueue()
    logger, handler = logging.getLogger("agentic_sdk"), logging.Handler()
    handler.emit = lambda record: said.put(record.getMessage())
    logger.addHandler(handler)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run_as_main, program)
        running.add_done_callback(lambda ended: said.put(f"It ended: {ended.exception()!r}"))
        waiting = said.get()
        logger.removeHandler(handler)
        surfaces = admin.items("/api/surfaces")
        for surface in surfaces:
            admin.approve(surface)
        running.result()
    (surface,) = admin.items("/api/surfaces")
    assert surface["id"] in waiting
    return surface


def test_the_readmes_first_example_governs_an_agent_with_one_approval(admin, monkeypatch, capsys):
    from agents import MultiProvider, set_tracing_disabled
    from agents.testing import ScriptedModel, assistant_message, function_call

    source = examples("README.md", "python")[0]
    assert source == (ROOT / "examples/governed/support.py").read_text()
    Path("support.py").write_text(source)
    call = function_call("refund", {"order": "A-17", "cents": 2500}, call_id="c1")
    model = ScriptedModel([[call], [assistant_message("Your refund is on its way.")]])
    monkeypatch.setattr(MultiProvider, "get_model", lambda *_: model)
    set_tracing_disabled(True)

    assert "refund  asks for approval" in register_as_shown(admin, "README.md", monkeypatch)
    surface = run_with_one_approval(admin, "support.py")

    assert "refund" in surface["title"]
    assert model.calls[-1].input[-1]["output"] == "Refunded 2500 cents of A-17."
    assert capsys.readouterr().out == "Your refund is on its way.\n"


def test_the_how_to_page_runs_as_written(admin, monkeypatch, capsys):
    assert (ROOT / "examples/governed/shop.py").read_text() == SHOP
    Path("shop.py").write_text(SHOP)
    assert register_as_shown(admin, HOW_TO, monkeypatch) == examples(HOW_TO, "text")[0]
    run_with_one_approval(admin, "shop.py")
    assert capsys.readouterr().out == "Refunded 2500 cents of A-17.\n"

    exec(WITHOUT_WAITING, names := {})
    assert names["try_refund"]("ticket-1").startswith(f"Waiting for approval at {admin.url}")
    admin.approve(admin.items("/api/surfaces", status="pending")[0])
    with agentic_sdk.call_context(key="ticket-1"):
        assert names["send_refund"]("A-17", 2500) == "Refunded 2500 cents of A-17."
    assert names["try_refund"]("ticket-1") == "Refunded 2500 cents of A-17."

    monkeypatch.setenv("AGENTIC_TOKEN", admin.token)
    exec(FROM_PYTHON, names)
    assert [each["action"] for each in names["registered"]["functions"]] == ["unchanged"] * 2


def test_a_developer_is_told_what_waits_and_a_change_is_shown(admin):
    Path("shop.py").write_text(SHOP + "print('Loaded.')\n")
    agentic = Agentic.of(admin.user("dev", "developer"))
    command = ("register", "shop.py:send_refund", "--agent", "shop")

    shown = agentic.shown(*command)
    assert "created   send_refund  requested" in shown
    assert "orchestrator keys create shop --user dev" in shown
    assert settings_from(agentic(*command)) == {"AGENTIC_PLATFORM_URL": admin.url}
    assert "approved  send_refund  asks for approval" in Agentic.of(admin).shown(*command)

    Path("shop.py").write_text(SHOP.replace("cents: int", "cents: int, why: str = ''"))
    shown = agentic.shown(*command, "--no-approval", "send_refund", "--dry-run")
    assert "argument why is new, and optional" in shown
    assert "requireApproval: true -> false" in shown
    assert admin.get("/api/tools/send_refund")["requestedChange"] is None


@pytest.mark.parametrize(
    ("source", "arguments", "words"),
    [
        (SHOP, "missing.py", "missing.py is no Python file or module"),
        (SHOP, "shop.py:nothing", "has no 'nothing'"),
        (SHOP, "shop:send_refund --read-only refnud", "There is no function 'refnud'"),
        ("def plain(): ...", "shop.py:plain", "plain is neither a @governed function"),
        ("\nimport not_installed", "shop.py", "at line 2. ModuleNotFoundError"),
        ("raise SystemExit(0)", "shop.py", "keep its work under"),
        (SHOP + "send_refund('A-17', 1)", "shop.py", "keep its work under"),
    ],
    ids=range(7),
)
def test_a_program_that_cannot_be_registered_is_explained(admin, source, arguments, words):
    Path("shop.py").write_text(source)
    shown = Agentic.of(admin)("register", *arguments.split(), "--agent", "shop", expect=1)
    assert words in shown
    assert admin.items("/api/agents") == []


def test_a_function_is_declared_once_and_a_namesake_is_refused():
    note = {"name": "note", "inputSchema": {"type": "object"}}
    assert declarations([note, note], read_only=["note"]) == [note | {"category": "read-only"}]
    with pytest.raises(agentic_sdk.PlatformError, match="Two different functions"):
        declarations([note, note | {"description": "Another."}])
