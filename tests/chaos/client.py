"""How everybody reaches the APIs. A request is repeated only if it got no proper answer."""

import json
import threading
import time
from collections import Counter
from itertools import count

import httpx

from tests.support.stack import NO_TLS


class OutOfTime(Exception):
    pass


class Client:
    def __init__(self, urls, tokens, over, patience):
        self._urls, self._tokens, self._over, self._patience = urls, tokens, over, patience
        self._turn, self._own = count(), threading.local()
        self.failed_requests = Counter()
        self.statuses = []

    def tries(self, pause=0.3, patience=1):
        """Yields for each try at something, and raises once that has taken too long."""
        deadline = time.monotonic() + self._patience * patience
        while time.monotonic() < deadline and not self._over.is_set():
            yield
            self._over.wait(pause)
        raise OutOfTime

    def send(self, who, method, path, body=None, headers=None, **params):
        """To each API in turn, as a load balancer would, until one answers."""
        for _ in self.tries():
            try:
                response = self._http.send(self._request(who, method, path, body, headers, params))
            except httpx.TransportError as error:
                self._note(error)
            else:
                if self._is_answered(response):
                    return response
        raise AssertionError

    def stream(self, who, method, path, body=None, headers=None):
        """One try. Yields each event's id and data, until the stream ends or breaks."""
        try:
            response = self._http.send(self._request(who, method, path, body, headers), stream=True)
            try:
                if self._is_answered(response):
                    yield from self._events(response)
            finally:
                response.close()
        except httpx.TransportError as error:
            self._note(error)

    def _note(self, error):
        is_timeout = isinstance(error, httpx.TimeoutException)
        self.failed_requests["timed out" if is_timeout else "no answer"] += 1

    def _events(self, response):
        if "event-stream" not in response.headers.get("content-type", ""):
            response.read()
            yield None, checked(response)
            return
        fields, deadline = {}, time.monotonic() + self._patience
        for line in response.iter_lines():
            if self._over.is_set() or time.monotonic() > deadline:
                raise OutOfTime
            if line:
                name, _, value = line.partition(":")
                fields[name] = value.strip()
            elif data := fields.pop("data", None):
                yield fields.pop("id", None), json.loads(data)

    def _is_answered(self, response):
        self.statuses.append(response.status_code)
        if is_failure := response.is_server_error or response.status_code == 429:
            self.failed_requests[str(response.status_code)] += 1
        return not is_failure

    def _request(self, who, method, path, body, headers, params=None):
        url = self._urls[next(self._turn) % len(self._urls)] + path
        headers = {"Authorization": f"Bearer {self._tokens[who]}", **(headers or {})}
        timeout = {"timeout": httpx.Timeout(self._patience).as_dict()}
        return httpx.Request(
            method, url, json=body, headers=headers, params=params or None, extensions=timeout
        )

    @property
    def _http(self):
        """Each thread has its own, since one large pool is slow."""
        if not hasattr(self._own, "http"):
            self._own.http = httpx.Client(verify=NO_TLS, trust_env=False)
        return self._own.http


class Refused(Exception):
    pass


def checked(response):
    if not response.is_success:
        raise Refused(f"{response.url.path} answered {response.status_code}: {response.text}")
    return response.json()
