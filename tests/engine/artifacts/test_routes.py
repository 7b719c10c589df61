"""Uploading, downloading, listing and deleting files."""

import hashlib
import random

import pytest

from orchestrator.domain.artifacts import media_type_of, safe_filename
from tests.support.agents import say
from tests.support.artifacts import download, naming, upload

MIB = 2**20


def test_a_file_comes_back_whole_or_in_ranges_until_it_is_deleted(admin, user):
    data = random.randbytes(2 * MIB + 5)
    size = len(data)

    file = upload(user, data, "audio/mpeg", filename="call.mp3")

    assert (file["sizeBytes"], file["sha256"]) == (size, hashlib.sha256(data).hexdigest())
    assert user.items("/api/artifacts") == [user.get(f"/api/artifacts/{file['id']}")] == [file]
    whole = download(user, file)
    assert (whole.content, whole.headers["content-type"]) == (data, "audio/mpeg")
    for asked, start, end in [
        ("0-0", 0, 1),
        (f"{MIB - 2}-{2 * MIB + 1}", MIB - 2, 2 * MIB + 2),
        (f"{MIB}-", MIB, size),
        ("-7", size - 7, size),
        ("5-99999999", 5, size),
    ]:
        part = download(user, file, {"Range": f"bytes={asked}"})
        assert (part.status_code, part.content) == (206, data[start:end])
        assert part.headers["content-range"] == f"bytes {start}-{end - 1}/{size}"
    assert download(user, file, {"Range": f"bytes={size}-"}).status_code == 416
    for ignored in ({"Range": "bytes=9-1"}, {"Range": "bytes=0-1", "If-Range": '"other"'}):
        assert download(user, file, ignored).content == data

    user.delete(f"/api/artifacts/{file['id']}")

    assert download(user, file).status_code == 404
    assert user.items("/api/artifacts") == []
    events = admin.audit(type="config:artifact")
    assert [e["data"]["action"] for e in events] == ["created", *["downloaded"] * 8, "deleted"]
    assert "call.mp3" not in str(events)


def test_an_empty_file_is_a_file(user):
    assert download(user, upload(user, b"")).content == b""


@pytest.mark.parametrize("media_type", ["text/html", "text/javascript", "image/svg+xml"])
def test_a_file_is_never_a_page_or_a_script_of_our_origin(user, media_type):
    file = upload(user, b"<script>", media_type, filename='../r\u00e9"\r\nX: y.html')
    link = user.post(f"/api/artifacts/{file['id']}/link")["url"]

    for response in (download(user, file), user.http.get(link)):
        headers = response.headers
        assert response.content == b"<script>"
        assert headers["content-type"] in ("application/octet-stream", "image/svg+xml")
        assert headers["content-disposition"] == (
            "attachment; filename=\"r__X_ y.html\"; filename*=UTF-8''r%C3%A9_X_%20y.html"
        )
        assert headers["x-content-type-options"] == "nosniff"
        assert headers["content-security-policy"] == "sandbox; default-src 'none'"


def test_a_link_opens_only_its_own_file_and_only_while_that_exists(user):
    file, other = upload(user, b"one"), upload(user, b"two")
    link = user.post(f"/api/artifacts/{file['id']}/link")["url"]
    until = link.split(".")[-2]

    assert user.http.get(link).content == b"one"
    for changed in (link.replace(file["id"], other["id"]), link.replace(until, f"9{until}")):
        assert user.http.get(changed).status_code == 404
    user.delete(f"/api/artifacts/{file['id']}")
    assert user.http.get(link).status_code == 404


def test_only_its_own_user_can_name_a_file(admin, user, add_agent):
    add_agent(say("Read"))
    app, auditor = admin.user("app", "service"), admin.user("auditor", "auditor")
    file = upload(app, b"Ada's", onBehalfOf="ada")
    path = f"/api/artifacts/{file['id']}"

    for caller, name in ((app, "bob"), (app, None), (user, None), (admin, "ada")):
        refusal = caller.run(naming(file), onBehalfOf=name, expect=404)
        assert refusal["code"] == "artifact_not_found"
    assert app.run(naming(file), onBehalfOf="ada")["status"] == "completed"

    assert download(app, file, onBehalfOf="bob").status_code == 404
    assert app.items("/api/artifacts", onBehalfOf="bob") == []
    assert download(app, file, onBehalfOf="ada").content == download(auditor, file).content
    auditor.delete(path, expect=403)
    upload(auditor, b"x", expect=403)
    upload(user, b"x", onBehalfOf="ada", expect=403)


def test_what_cannot_be_stored_as_sent_is_refused_by_name(user):
    form = upload(user, b"--x", "multipart/form-data; boundary=x", expect=422)
    assert "--data-binary" in form["detail"]
    assert "not a media type" in upload(user, b"x", "picture", expect=422)["detail"]
    assert "`fileName`" in upload(user, b"x", fileName="a", expect=422)["detail"]
    for id in ("\0", "nothing"):
        user.run(naming({"id": id}), "absent", expect=404)
    assert user.items("/api/artifacts") == []


@pytest.mark.parametrize(
    ("label", "name", "safe", "media_type"),
    [
        ("Text/CSV; charset=utf-8", "C:\\Users\\ada\\a.csv", "a.csv", "text/csv"),
        ("application/x-www-form-urlencoded", "A.PNG", "A.PNG", "image/png"),
        ("application/octet-stream", "notes.md", "notes.md", "text/markdown"),
        ("", "photo\u202egnp.xyz1", "photognp.xyz1", "application/octet-stream"),
        ("", "..", None, "application/octet-stream"),
    ],
)
def test_names_and_types_are_tidied(label, name, safe, media_type):
    assert (safe_filename(name), media_type_of(label, safe)) == (safe, media_type)
