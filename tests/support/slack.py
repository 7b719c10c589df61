"""A Slack workspace on loopback, which checks tokens and limits, and signs presses."""

import hashlib
import hmac
import json
import threading
import time
from contextlib import contextmanager, suppress
from itertools import count
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode
from uuid import uuid4

import httpx
from slack_sdk.models.blocks import Block
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.support.serving import serve_in_thread
from tests.support.stack import NO_TLS, WAIT

WORKSPACE, CHANNEL = "T0ACME", "C0APPROVALS"
BOT_TOKEN, APP_TOKEN, SIGNING_SECRET = "xoxb-of-the-bot", "xapp-of-the-app", "for-signatures"
_LONGEST = {"text": 3000, "value": 2000, "action_id": 255}


class Refused(Exception):
    """Its argument is Slack's error code."""


def parts_of(value):
    """Every object within a message."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from parts_of(inner)


def text_of(message):
    texts = (part.get("text") for part in parts_of(message))
    return "\n".join(text for text in texts if isinstance(text, str))


def buttons_of(message):
    return {part["action_id"]: part for part in parts_of(message) if part.get("type") == "button"}


def _content(form):
    blocks = json.loads(form.get("blocks", "[]"))
    if not form.get("text") and not blocks:
        raise Refused("no_text")
    if len(form.get("text", "")) > 4000 or len(json.dumps(blocks, ensure_ascii=False)) > 13_000:
        raise Refused("msg_too_long")
    for part in parts_of(blocks):
        for key, most in _LONGEST.items():
            if isinstance(part.get(key), str) and not 0 < len(part[key]) <= most:
                raise Refused("invalid_blocks")
    if len(blocks) > 50 or not all(Block.parse(block).to_dict() for block in blocks):
        raise Refused("invalid_blocks")
    return {"text": form.get("text")} | ({"blocks": blocks} if blocks else {})


class Slack:
    def __init__(self):
        self.members = {}
        self.messages = []
        self.ephemerals = []
        self.calls = []
        self.rate_limits = {}
        """A method's next call gets 429, with this many seconds to wait."""
        self.sockets = []
        self._tickets = set()
        self._acknowledged = set()
        self._numbers = count(1)
        self._changed = threading.Condition()
        self.app = Starlette(routes=[Route("/api/{method}", self._call, methods=["POST"])])

    def member(self, id, email=None, **fields):
        usual = {"team_id": WORKSPACE, "is_email_confirmed": True, "deleted": False}
        self.members[id] = {"id": id, "profile": {"email": email}} | usual | fields

    def until(self, condition):
        with self._changed:
            found = self._changed.wait_for(condition, WAIT)
        assert found, (self.calls, self.messages, self.ephemerals)
        return found

    def told(self, addressee):
        return [message for message in self.messages if message["to"] == addressee]

    def message(self, addressee, saying="", number=0):
        """Waits until this message to the member or channel holds the text, and copies it."""

        def find():
            told = self.told(addressee)[number:]
            return told and saying in text_of(told[0]) and dict(told[0])

        return self.until(find)

    def refusal(self, member):
        found = self.until(lambda: [each for each in self.ephemerals if each["to"] == member])
        self.ephemerals.remove(found[0])
        return text_of(found[0])

    def press(self, message, member, action="approve", *, team=WORKSPACE, age=0, **button):
        """The payload that Slack sends for a press."""
        pressed = buttons_of(message)[action] | {"action_ts": f"{time.time() - age:.6f}"} | button
        return {
            "type": "block_actions",
            "team": {"id": team},
            "user": {"id": member, "username": "first", "team_id": team},
            "channel": {"id": message["channel"]},
            "container": {"type": "message", "message_ts": message["ts"]},
            "message": message,
            "actions": [pressed],
        }

    def send_signed(self, url, payload, *, secret=SIGNING_SECRET, age=0, sent=None):
        """Returns the status. `sent` takes the place of the payload after signing."""
        at, body = str(int(time.time() - age)), urlencode({"payload": json.dumps(payload)})
        mac = hmac.new(secret.encode(), f"v0:{at}:{body}".encode(), hashlib.sha256).hexdigest()
        headers = {"X-Slack-Request-Timestamp": at, "X-Slack-Signature": f"v0={mac}"}
        form = {"payload": json.dumps(sent or payload)}
        return httpx.post(url, data=form, headers=headers, verify=NO_TLS, timeout=WAIT).status_code

    def send_over(self, socket, payload):
        """Returns once the envelope is acknowledged."""
        id = str(uuid4())
        socket.send(json.dumps({"type": "interactive", "envelope_id": id, "payload": payload}))
        self.until(lambda: id in self._acknowledged)

    @contextmanager
    def _changing(self):
        with self._changed:
            self._changed.notify_all()
            yield

    def serve_socket(self, socket):
        ticket = socket.request.path.partition("ticket=")[2]
        if ticket not in self._tickets or len(self.sockets) >= 10:
            return
        self._tickets.remove(ticket)
        socket.send(json.dumps({"type": "hello", "num_connections": len(self.sockets) + 1}))
        with self._changing():
            self.sockets.append(socket)
        with suppress(ConnectionClosed):
            for frame in socket:
                with self._changing():
                    self._acknowledged.add(json.loads(frame)["envelope_id"])
        with self._changing():
            self.sockets.remove(socket)

    async def _call(self, request):
        method, form = (
            request.path_params["method"],
            dict(parse_qsl((await request.body()).decode())),
        )
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        with self._changing():
            self.calls.append(SimpleNamespace(method=method, form=form, at=time.monotonic()))
            if seconds := self.rate_limits.pop(method, None):
                limited = {"ok": False, "error": "ratelimited"}
                return JSONResponse(limited, 429, {"Retry-After": str(seconds)})
            try:
                if request.headers.get("authorization") != f"Bearer {token}":
                    raise Refused("invalid_auth")
                answer = getattr(self, "_" + method.replace(".", "_").lower())(form)
            except Refused as refusal:
                return JSONResponse({"ok": False, "error": str(refusal)})
            return JSONResponse({"ok": True} | answer)

    def _auth_test(self, form):
        return {"team_id": WORKSPACE}

    def _apps_connections_open(self, form):
        self._tickets.add(ticket := uuid4().hex)
        return {"url": f"{self.socket_url}/link/?ticket={ticket}"}

    def _users_lookupbyemail(self, form):
        for member in self.members.values():
            if member["profile"]["email"] == form["email"]:
                return {"user": member}
        raise Refused("users_not_found")

    def _conversation(self, id):
        if id in self.members:
            return f"D{id}"
        if id == CHANNEL or id.removeprefix("D") in self.members:
            return id
        raise Refused("channel_not_found")

    def _chat_postmessage(self, form):
        where = {
            "channel": self._conversation(form["channel"]),
            "ts": f"1.{next(self._numbers):06}",
        }
        to = where["channel"].removeprefix("D")
        self.messages.append(
            where | {"to": to, "thread_ts": form.get("thread_ts")} | _content(form)
        )
        return where

    def _chat_update(self, form):
        for message in self.messages:
            if (message["channel"], message["ts"]) == (form["channel"], form["ts"]):
                message.update(_content(form))
                return {}
        raise Refused("message_not_found")

    def _chat_postephemeral(self, form):
        self._conversation(form["channel"])
        self.ephemerals.append({"to": form["user"]} | _content(form))
        return {}


@contextmanager
def slack_workspace():
    slack = Slack()
    with serve_in_thread(slack.app) as url, serve(slack.serve_socket, "127.0.0.1", 0) as sockets:
        slack.api_url = f"{url}/api"
        slack.socket_url = f"ws://127.0.0.1:{sockets.socket.getsockname()[1]}"
        threading.Thread(target=sockets.serve_forever, daemon=True).start()
        yield slack
