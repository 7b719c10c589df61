"""The agent and its sub-agent. They make the calls that the prompt lists, unless they are down."""

import json
import time
from collections import defaultdict
from contextlib import contextmanager

from starlette.responses import Response

from tests.support.agents import calls, echo_results, status

# Several times the first pause between attempts, so that ignoring it shows.
RETRY_AFTER_SECONDS = 3


class Agent:
    def __init__(self):
        self._is_down = False
        self.asked_at = defaultdict(list)
        """The time of each request, by session."""
        self.told_to_wait_at = {}
        self.results = {}
        """The contents of the tool messages that it was last sent, by its prompt."""

    @contextmanager
    def down(self):
        """Each session first gets a 503 with Retry-After, and then a proxy's bare 502."""
        self._is_down = True
        try:
            yield
        finally:
            self._is_down = False

    def respond(self, body):
        session, now = body["threadId"], time.time()
        self.asked_at[session].append(now)
        if self._is_down:
            if session in self.told_to_wait_at:
                return status(502)
            self.told_to_wait_at[session] = now
            return Response(status_code=503, headers={"Retry-After": str(RETRY_AFTER_SECONDS)})
        prompt = body["messages"][0]["content"]
        if results := [each["content"] for each in body["messages"] if each["role"] == "tool"]:
            self.results[prompt] = results
            return echo_results
        return calls(*json.loads(prompt))


def prompt_for(run):
    return json.dumps(
        [
            ("invoke_agent", {"agentId": "helper", "message": delegated_prompt(call)})
            if call.tool == "hand_over"
            else (call.tool, call.arguments)
            for call in run.calls
        ]
    )


def delegated_prompt(call):
    return json.dumps([(call.tool, call.arguments)])
