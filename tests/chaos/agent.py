"""The agent. It makes the calls that the prompt lists, unless it is down."""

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
        if any(message["role"] == "tool" for message in body["messages"]):
            return echo_results
        return calls(*json.loads(body["messages"][-1]["content"]))
