"""The orchestrator's side of a session, kept in memory, with the driver's promises checked."""

from uuid import uuid4

from ag_ui.core import Event, RunAgentInput
from pydantic import TypeAdapter

from orchestrator.domain.messages import Message
from orchestrator.domain.segments import Answer, OfferedTool, SegmentRequest
from orchestrator.engine.surfaces import a2ui

EVENT = TypeAdapter(Event)
LOOKUP = OfferedTool("lookup", "Finds an order", {"type": "object"})


def envelope(context):
    return {
        "action": {"kind": "event", "name": a2ui.SUBMIT, "context": context},
        "dataModel": None,
        "respondedBy": "approver",
        "respondedAt": "2030-01-01T00:00:00Z",
    }


class Conversation:
    def __init__(self, driver, url, agent=None):
        self.driver, self.url, self.agent = driver, url, agent
        self.session_id = uuid4().hex
        self.headers, self.messages, self.shown = {}, [], []
        self.state = self.segment = None
        self.number = 0

    @property
    def sent(self):
        RunAgentInput.model_validate(self.agent.requests[-1])
        return self.agent.requests[-1]

    @property
    def texts(self):
        return [message.text for message in self.messages]

    async def say(self, text="hi"):
        self.messages.append(Message(id=uuid4().hex, role="user", content=text))
        return await self._next([])

    async def give_results(self, *contents):
        self.messages += [
            Message(id=uuid4().hex, role="tool", tool_call_id=call.id, content=content)
            for call, content in zip(self.segment.calls, contents, strict=True)
        ]
        return await self._next([])

    async def answer(self, *contexts):
        pairs = zip(self.segment.questions, contexts, strict=True)
        return await self._next([Answer(question, envelope(each)) for question, each in pairs])

    async def _next(self, answers):
        self.number += 1
        self.shown = []
        request = SegmentRequest(
            run_id="run",
            session_id=self.session_id,
            number=self.number,
            url=self.url,
            headers=self.headers,
            messages=list(self.messages),
            state=self.state,
            tools=[LOOKUP],
            answers=answers,
        )
        self.segment = await self.driver.next_segment(request, self.shown.append)
        self.messages += self.segment.messages
        self.state = self.segment.state
        self._check_promises()
        return self.segment

    def _check_promises(self):
        assert len({message.id for message in self.messages}) == len(self.messages)
        writing, written = {}, {}
        for event in self.shown:
            EVENT.validate_python(event)
            assert None not in event.values()
            id = event.get("messageId")
            if event["type"].endswith("START"):
                assert id not in writing | written
                writing[id] = ""
            elif event["type"].endswith("CONTENT"):
                assert event["delta"]
                writing[id] += event["delta"]
            elif event["type"].endswith("END"):
                written[id] = writing.pop(id)
        assert not writing
        said = (each for each in self.segment.messages if each.role != "tool" and each.text)
        assert written == {message.id: message.text for message in said}
        for question in self.segment.questions:
            assert a2ui.normalise(question.envelopes) == question.envelopes
