import time
from datetime import UTC, datetime
from weakref import WeakKeyDictionary

from orchestrator.infra.clients.mcp import HttpServer, StdioServer


def address(tools, stdio):
    if stdio:
        return StdioServer(tools.command[0], tuple(tools.command[1:]))
    return HttpServer(tools.url, (("Authorization", "Bearer key"),))


class Conversation:
    """Keeps its session in memory, and goes on after a loss."""

    id = 1

    def __init__(self, user):
        self.user, self.session, self.run_began_at = user, None, datetime.now(UTC)

    async def has_called_before(self):
        return False

    async def load(self):
        return self.session

    async def add(self, session):
        self.session = self.session or session
        return self.session

    async def update(self, session):
        self.session = session

    async def drop(self, session):
        self.session = None

    def note_loss(self, noticed_at):
        pass

    def require_intact(self):
        pass


_conversations = WeakKeyDictionary()


async def call(
    clients, server, tool, arguments=None, *, send_within=60, user="requester", **options
):
    conversation = _conversations.setdefault(clients, {}).setdefault(
        (server, user), Conversation(user)
    )
    options = {"meta": {}, "conversation": conversation, "timeout": 60} | options
    send_by = time.monotonic() + send_within
    return await clients.call_tool(server, tool, arguments or {}, send_by=send_by, **options)


def text(result):
    return result.content[0]["text"]
