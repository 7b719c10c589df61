import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator_cli.embedded import EmbeddedError, Program, locate

SMALL = Program("zstd", "zstd", 1)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ORCHESTRATOR_CACHE_DIR", str(tmp_path / "the cache"))
    monkeypatch.delenv("ORCHESTRATOR_PROGRAMS_DIR", raising=False)
    return tmp_path / "the cache"


def test_concurrent_first_uses_replace_an_interrupted_install_once(cache, capfd):
    truncated = cache / "zstd-1" / "bin" / "zstd"
    truncated.parent.mkdir(parents=True)
    truncated.touch()

    with ThreadPoolExecutor() as pool:
        (executable,) = set(pool.map(locate, [SMALL, SMALL]))

    assert "v1." in subprocess.check_output([executable, "--version"], text=True)
    assert capfd.readouterr().err.count("Installing zstd 1.*") == 1
    assert locate(SMALL) == executable
    assert capfd.readouterr().err == ""


def test_a_program_that_the_user_provides_is_not_installed(tmp_path, cache, monkeypatch):
    provided = tmp_path / "bin" / "zstd"
    provided.parent.mkdir()
    provided.touch(mode=0o755)
    monkeypatch.setenv("ORCHESTRATOR_PROGRAMS_DIR", f"{tmp_path}{os.pathsep}{provided.parent}")

    assert locate(SMALL) == provided
    assert not cache.exists()


def test_a_mistyped_programs_directory_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("ORCHESTRATOR_PROGRAMS_DIR", str(tmp_path / "typo"))

    with pytest.raises(EmbeddedError, match="typo, which is not a directory"):
        locate(SMALL)


def test_a_failed_install_gives_the_cause_and_the_remedy(cache):
    cache.touch()

    with pytest.raises(EmbeddedError, match=r"Cannot install zstd.*Errno.*\n.*PROGRAMS_DIR"):
        locate(SMALL)
