"""Requests as ChatKit's web component sends them, through ChatKit's own server."""

import asyncio
import json

import pytest
from chatkit.store import Store

import agentic_sdk.flows as af
from tests.support.agents import Gate, fail, say
from tests.support.conversations import heard
from tests.test_docs import examples


class Threads(Store):
    def __init__(self):
        self.threads, self.items = {}, []

    async def save_thread(self, thread, context):
        self.threads[thread.id] = thread

    async def load_thread(self, thread_id, context):
        return self.threads[thread_id]

    async def add_thread_item(self, thread_id, item, context):
        self.items.append(item)

    load_threads = load_thread_items = load_item = save_item = None
    delete_thread = delete_thread_item = None
    save_attachment = load_attachment = delete_attachment = None


class Chat:
    def __init__(self, runner):
        self.store = Threads()
        page = {"runner": runner, "store": self.store}
        exec(examples("docs/how-to/flows.md", "python")[1], page)
        self._server = page["server"]

    async def send(self, text, on_event=lambda _: None):
        content = [{"type": "input_text", "text": text}]
        params = {"input": {"content": content, "attachments": [], "inference_options": {}}}
        request = {"type": "threads.create", "params": params}
        for id in self.store.threads:
            request = {"type": "threads.add_user_message", "params": params | {"thread_id": id}}
        events = []
        async for frame in await self._server.process(json.dumps(request), None):
            events.append(json.loads(frame.removeprefix(b"data: ")))
            on_event(events[-1])
        return events

    @property
    def replies(self):
        said = (item for item in self.store.items if item.type == "assistant_message")
        return ["".join(part.text for part in item.content) for item in said]


async def test_an_agent_streams_and_a_thread_is_its_session(client, agent, model):
    chat = Chat(af.Runner(agent(), client=client))

    await chat.send("a")
    events = await chat.send("b")

    updates = [event["update"] for event in events if event["type"] == "thread.item.updated"]
    assert "".join(update.get("delta", "") for update in updates) == "re b"
    assert chat.replies == ["re a", "re b"]
    assert heard(model) == ["a", "re a", "b"]
    assert [session["id"] for session in await client.list_sessions()] == list(chat.store.threads)


async def test_a_flow_shows_its_phases_and_hides_what_is_silent(client, agent):
    helper = agent()

    async def flow(text):
        async with af.phase("Thinking"):
            return {"thought": await helper(text).stream().silent()}

    chat = Chat(af.Runner(flow, client=client))
    events = await chat.send("a")

    assert [e["text"] for e in events if e["type"] == "progress_update"] == ["Thinking"]
    assert chat.replies == ['```json\n{\n  "thought": "re a"\n}\n```']


async def test_a_wait_for_a_person_is_shown(client):
    await client.import_agents(texts="{id: gate, kind: approval}")
    chat = Chat(af.Runner(af.Agent.registered("gate"), client=client, on_surface=lambda _: True))

    events = await chat.send("Ship it")

    (progress,) = (event["text"] for event in events if event["type"] == "progress_update")
    assert progress.startswith("Waiting for an answer")
    assert len(chat.replies) == 1


async def test_a_failed_run_is_an_error_in_the_chat(client, add_agent):
    add_agent(fail("Out of ideas"))

    *_, error = await Chat(af.Runner(af.Agent.registered("agent"), client=client)).send("a")

    assert error["type"] == "error"
    assert "Out of ideas" in error["message"]


async def test_stopping_the_answer_cancels_the_run(admin, client, add_agent):
    add_agent(say("Half", Gate(), " and half"))
    chat = Chat(af.Runner(af.Agent.registered("agent"), client=client))

    def stop(event):
        if event.get("update", {}).get("delta"):
            sending.cancel()

    sending = asyncio.create_task(chat.send("a", stop))
    with pytest.raises(asyncio.CancelledError):
        await sending

    assert admin.ended(*admin.items("/api/runs"))["status"] == "cancelled"
    assert chat.replies == ["Half"]
