import runpy

from tests.support.paths import ROOT
from tests.support.serving import serve_in_thread

QUICKSTART = ROOT / "examples" / "quickstart"


def test_one_file_and_two_commands_reach_an_approved_call(shell, tmp_path, capsys):
    stand_ins = runpy.run_path(str(QUICKSTART / "stand_ins.py"))["server"]
    with serve_in_thread(stand_ins.streamable_http_app()) as url:
        file = tmp_path / "orchestrator.yaml"
        file.write_text((QUICKSTART / file.name).read_text().replace("http://127.0.0.1:8000", url))
        assert "4 created." in shell("apply", file)
        with shell.start("runs", "start", "assistant", "Buy milk", terminal=False) as screen:
            command = screen.until(r"orchestrator surfaces approve \S+\n")
            assert capsys.readouterr().out == ""
            with shell.start(*command.split()[1:], terminal=False) as other:
                other.ends()
            assert "I saved your note." in screen.ends()
    assert capsys.readouterr().out == "save_note ran with 'Buy milk'\n"
