import base64
import re
import shlex

import pytest

from agentic_sdk.cli.output import CommandError
from orchestrator_cli.attachments import prepare
from tests.support.agents import fail, say
from tests.support.tool_server import PNG
from tests.test_docs import examples


def test_retry_follows_the_new_run(shell, admin, add_agent):
    add_agent(fail("down"), say("The refund is on its way."))
    failed = admin.run("Please refund order A-1042.")

    shown = shell("runs", "retry", failed["id"])

    new = admin.wait(failed)["retriedAs"]
    printed = examples("docs/how-to/runs.md", "console")[0].partition("\n")[2]
    assert shown == printed.replace("NEW_RUN", new).replace("SESSION", failed["sessionId"])
    assert re.search(f"Retried as +{new}", shell("runs", "show", failed["id"]))
    assert "only a failed run" in shell("runs", "retry", new, expect=1)


def test_files_are_uploaded_and_reach_the_agent(shell, admin, add_agent, tmp_path):
    agent = add_agent(say("Yes"), name="support")
    picture = base64.b64decode(PNG).ljust(13 * 2**20, b"\0")
    (tmp_path / "parcel.png").write_bytes(picture)
    (tmp_path / "order.csv").write_text("a,b\n")
    words = shlex.split(examples("docs/how-to/runs.md", "sh")[0])[1:]
    command = [tmp_path / word if "." in word else word for word in words]

    shell(*command)

    text, image, table = agent.requests[0]["messages"][0]["content"]
    assert text["text"] == "Is this order damaged?"
    assert (image["type"], base64.b64decode(image["source"]["value"])) == ("image", picture)
    assert (table["type"], table["metadata"]["filename"]) == ("document", "order.csv")
    assert table["source"] == {"type": "data", "value": "YSxiCg==", "mimeType": "text/csv"}
    (tmp_path / "order.csv").write_text("")
    assert "order.csv is empty" in "".join(shell(*command, expect=1).split("\n"))
    assert [each["filename"] for each in admin.items("/api/artifacts")] == [
        "order.csv",
        "parcel.png",
    ]
    assert len(agent.requests) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_is_sent_as_utf_8(tmp_path, encoding):
    (file := tmp_path / "NOTES.MD").write_text("Grüße", encoding)
    ready = prepare(file, tmp_path / "spare")
    assert (ready.content.read_bytes().decode(), ready.media_type) == ("Grüße", "text/markdown")


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("gone.txt", None, "gone.txt cannot be read: No such file"),
        ("", None, "is a folder"),
        ("empty.pdf", b"", "empty.pdf is empty"),
        ("all.zip", b"PK\x03\x04\0", "all.zip is not UTF-8"),
        ("old.csv", "Grüße".encode("cp1252"), "old.csv is not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_sent_is_named(tmp_path, name, data, cause):
    if data is not None:
        (tmp_path / name).write_bytes(data)
    with pytest.raises(CommandError, match=cause):
        prepare(tmp_path / name, tmp_path / "spare")
