"""Files in Chat and on a run's page."""

import base64
import io
import struct
import wave
import zlib
from pathlib import Path

from playwright.sync_api import expect

from tests.portal.test_chat import press
from tests.support.agents import call, say
from tests.support.scripted_tools import serving_bank

SCRIPT = "<script>throw new Error('It ran')</script>"
SVG = f'<svg xmlns="http://www.w3.org/2000/svg">{SCRIPT}</svg>'.encode()


def png(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    rows = b"".join(b"\0" + bytes([60, 90 + y % 160, 220]) * width for y in range(height))
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    chunks = header, b"IDAT" + zlib.compress(rows, 0), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


def silence():
    with wave.open(data := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(32_000))
    return data.getvalue()


def block(kind, data, media_type):
    return {"type": kind, "data": base64.b64encode(data).decode(), "mimeType": media_type}


def upload(name, media_type, data):
    return {"name": name, "mimeType": media_type, "buffer": data}


def check_files(page):
    for name, width in [("parcel.png", 240), ("image.png", 400)]:
        picture = page.get_by_role("img", name=name)
        picture.scroll_into_view_if_needed()
        expect(picture).to_have_js_property("naturalWidth", width)
    assert page.locator("audio").evaluate("async a => (await a.play(), a.pause(), a.duration)") == 2
    assert page.locator(".files img").count() == 2
    assert page.locator("iframe, object, embed").count() == 0
    with page.expect_download() as saving:
        page.get_by_role("link", name="Download page.html").click()
    assert saving.value.suggested_filename == "page.html"
    assert Path(saving.value.path()).read_text() == SCRIPT


def test_files_are_attached_shown_played_and_downloaded(
    visit, inspect, width, admin, user, add_agent
):
    agent = add_agent(call("pay", {"amount": 1}), say("The parcel is damaged."))
    made = [
        block("image", png(400, 200), "image/png"),
        block("audio", silence(), "audio/wav"),
        block("image", SVG, "image/svg+xml"),
    ]
    with serving_bank(admin) as bank:
        admin.tool("pay", "bank")
        admin.grant("pay")
        bank.answers = [{"result": {"content": made}}]
        page = visit(user, "/chat/new/agent")
        chosen = page.locator("input[type=file]")
        chosen.set_input_files(upload("empty.txt", "text/plain", b""))
        expect(page.get_by_role("alert")).to_contain_text("empty.txt is empty")
        chosen.set_input_files(
            [
                upload("parcel.png", "image/png", png(240, 120)),
                upload("page.html", "text/html", SCRIPT.encode()),
                upload("ORDER.CSV", "application/vnd.ms-excel", "Größe".encode("utf-16")),
                upload("wrong.svg", "image/svg+xml", SVG),
            ]
        )
        press(page, "Remove wrong.svg")
        page.get_by_role("textbox", name="Message").fill("Is it damaged?")
        page.once("dialog", lambda dialog: dialog.accept())
        page.reload()
        expect(page.get_by_role("list", name="Files to send").locator("li")).to_have_count(3)
        inspect(page, "chat-attaching")
        press(page, "Send")
        expect(page.get_by_role("log")).to_contain_text("The parcel is damaged.")

    words, picture, _, table = agent.requests[0]["messages"][0]["content"]
    assert words["text"] == "Is it damaged?"
    assert base64.b64decode(picture["source"]["value"]) == png(240, 120)
    assert table["source"]["mimeType"] == "text/csv"
    assert base64.b64decode(table["source"]["value"]).decode() == "Größe"
    expect(page.get_by_role("list", name="Files to send")).to_have_count(0)
    check_files(page)
    with page.expect_download() as saving:
        page.get_by_role("link", name="Download image.svg").click()
    assert Path(saving.value.path()).read_bytes() == SVG
    inspect(page, "chat-files")

    page.get_by_role("link", name="View run").click()
    expect(page.get_by_role("heading", name="Files from tools")).to_be_visible()
    check_files(page)
    inspect(page, "run-files")

    user.delete(f"/api/artifacts/{user.items('/api/artifacts', purpose='input')[-1]['id']}")
    page.reload()
    expect(page.get_by_text("This file has been deleted, or has expired.")).to_be_visible()
