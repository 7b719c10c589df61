import json
import random
import subprocess
import sys
from types import SimpleNamespace

import pytest

from orchestrator.infra.audit.hashing import TRAILER_KIND, link_hash
from orchestrator.infra.keyring import Keyring
from tests.cli.shell import Shell
from tests.support.agents import call, echo_results
from tests.support.stack import connected

offline = Shell()


@pytest.fixture(scope="module")
def sample(serve, agents, tmp_path_factory):
    """Five lines: run:start, tool:decision, tool:result, run:finish and the trailer."""
    jwks = tmp_path_factory.mktemp("key") / "jwks.json"
    with connected(serve.url, serve.token) as operator:
        admin = operator.tenant()
        agent = agents.add(call("pay", {"amount": 0.1}), echo_results)
        admin.post("/api/agents", {"name": "agent", "agUiUrl": agent.url})
        began = admin.audit(admin.run())[0]["at"]
        jwks.write_text(admin.send("GET", "/.well-known/jwks.json").text)
    shell = Shell.of(admin)
    lines = shell("audit", "export", "--from", began).splitlines()
    assert len(lines) == 5
    return SimpleNamespace(lines=lines, jwks=jwks, shell=shell)


@pytest.fixture
def check(tmp_path):
    def verify(lines, *options, expect=0):
        (file := tmp_path / "export.jsonl").write_bytes("\n".join(lines).encode())
        return json.loads(offline("audit", "verify", file, *options, "--json", expect=expect))

    return verify


def changed(line, **fields):
    return json.dumps({k: v for k, v in (json.loads(line) | fields).items() if v is not ...})


def rehashed(line, **fields):
    return changed(line, **fields, hash=link_hash(json.loads(line) | fields))


def test_a_whole_export_verifies_and_says_whether_its_key_was_pinned(sample, tmp_path):
    file, kid = tmp_path / "all.jsonl", json.loads(sample.jwks.read_text())["keys"][0]["kid"]
    sample.shell("audit", "export", "-o", file)

    unpinned = offline("audit", "verify", file)

    assert kid in unpinned
    assert "does not prove who made the file" in unpinned
    for key in (sample.jwks, kid):
        assert "does not prove" not in offline("audit", "verify", file, "--key", key)


def test_an_empty_span_verifies(sample, check):
    lines = sample.shell("audit", "export", "--to", "2000-01-01").splitlines()

    assert check(lines)["count"] == 0
    assert check([sample.lines[0], *lines], expect=1)["damage"] == "added_line"


def test_a_file_saved_on_windows_verifies(sample, check):
    first, *rest = [f"{line}\r\n \r" for line in sample.lines]

    assert check([f"\ufeff{first}", *rest]) == check(sample.lines)


DAMAGE = [
    ("changed", 3, lambda a, b, c, d, t: [a, b, changed(c, actor="other"), d, t]),
    ("changed", 3, lambda a, b, c, d, t: [a, b, changed(c, tool=...), d, t]),
    ("changed", 4, lambda a, b, c, d, t: [a, b, rehashed(c, actor="other"), d, t]),
    ("changed", 4, lambda a, b, c, d, t: [a, b, c, rehashed(d, actor="other"), t]),
    ("changed", 5, lambda a, b, c, d, t: [a, b, c, d, changed(t, tenantId="other")]),
    ("changed", 2, lambda a, b, c, d, t: [a, b.replace(":0.1}", ":0.10000000000000001}"), c, d, t]),
    ("removed", 2, lambda a, b, c, d, t: [a, c, d, t]),
    ("removed", 4, lambda a, b, c, d, t: [a, b, c, t]),
    ("reordered", 2, lambda a, b, c, d, t: [a, d, c, b, t]),
    ("reordered", 2, lambda a, b, c, d, t: [b, a, c, d, t]),
    ("reordered", 4, lambda a, b, c, d, t: [a, b, c, t, d]),
    ("cut_at_start", 1, lambda a, b, c, d, t: [b, c, d, t]),
    ("cut_at_start", 1, lambda a, b, c, d, t: [a[40:], b, c, d, t]),
    ("cut_at_start", 1, lambda a, b, c, d, t: ["7e5" + a[40:], b, c, d, t]),  # an id, not a number
    ("cut_at_start", 1, lambda a, b, c, d, t: [t]),
    ("cut_at_end", 4, lambda a, b, c, d, t: [a, b, c, d]),
    ("cut_at_end", 3, lambda a, b, c, d, t: [a, b, c[:40]]),
    ("cut_at_end", 2, lambda a, b, c, d, t: [a, b.partition(":0.1}")[0] + ":0.10"]),  # of 0.105
    ("cut_at_end", 1, lambda a, b, c, d, t: []),
    ("added_line", 3, lambda a, b, c, d, t: [a, b, b, c, d, t]),
    ("added_line", 3, lambda a, b, c, d, t: [a, b, changed(c, id="other"), c, d, t]),
    ("added_line", 6, lambda a, b, c, d, t: [a, b, c, d, t, d]),
    ("added_field", 1, lambda a, b, c, d, t: [changed(a, approved=True), b, c, d, t]),
    ("added_field", 5, lambda a, b, c, d, t: [a, b, c, d, changed(t, approved=True)]),
    ("duplicate_key", 1, lambda a, b, c, d, t: ['{"actor":"other",' + a[1:], b, c, d, t]),
    ("changed_arguments", 2, lambda a, b, c, d, t: [a, changed(b, arguments={}), c, d, t]),
    ("changed_arguments", 1, lambda a, b, c, d, t: [changed(a, salt="a", arguments={}), t]),
    (
        "changed_arguments",
        5,
        lambda a, b, c, d, t: [a, changed(b, salt=..., arguments=...), c, d, t],
    ),
    ("bad_signature", 5, lambda a, b, c, d, t: [a, b, c, d, changed(t, signature=None)]),
    ("not_an_export", 1, lambda *_: ['{"items": []}']),
]


@pytest.mark.parametrize(("kind", "line", "damage"), DAMAGE)
def test_damage_is_named_with_its_line(sample, check, kind, line, damage):
    found = check(damage(*sample.lines), expect=1)

    assert (found["whole"], found["damage"], found["line"]) == (False, kind, line)


def test_any_one_changed_character_is_found(sample, check):
    text, chance = "\n".join(sample.lines), random.Random(0)

    for place in chance.sample(range(len(text)), 100):
        other = chance.choice([each for each in 'a0"{[,\\é' if each != text[place]])
        assert not check([text[:place] + other + text[place + 1 :]], expect=1)["whole"]


def test_a_file_signed_again_fails_under_the_pinned_key(sample, check):
    *kept, _, trailer = sample.lines
    forger, stated = Keyring("another secret"), json.loads(changed(trailer, signature=...))
    stated |= {"count": 3, "head": json.loads(kept[-1])["hash"]}
    stated["key"] = forger.public_keys()["keys"][0]
    forged = [*kept, json.dumps(stated | {"signature": forger.sign(stated, kind=TRAILER_KIND)})]

    assert check(forged)["pinned"] is False
    assert check(forged, "--key", sample.jwks, expect=1)["damage"] == "wrong_key"


def test_other_files_get_a_plain_message(sample, tmp_path):
    table, wide = tmp_path / "trail.CSV", tmp_path / "wide.jsonl"
    sample.shell("audit", "export", "-o", table)
    wide.write_text("\n".join(sample.lines), encoding="utf-16")

    assert "CSV carries no signature" in offline("audit", "verify", table, expect=1)
    assert "save it as UTF-8" in offline("audit", "verify", wide, expect=1)
    assert "No such file" in offline("audit", "verify", tmp_path / "absent", expect=1)
    assert "jwks.json" in offline("audit", "verify", wide, "--key", table, expect=1)
    assert "thumbprint" in offline("audit", "verify", wide, "--key", "", expect=1)
    assert "Cannot write" in sample.shell("audit", "export", "-o", tmp_path / "no/x", expect=1)


def test_verifying_loads_no_server():
    imports = "import sys, orchestrator_cli.commands.app, orchestrator.infra.audit.verify"
    loaded = subprocess.check_output([sys.executable, "-c", f"{imports}; print(*sys.modules)"])

    assert not {"sqlalchemy", "fastapi", "temporalio"} & set(loaded.decode().split())
