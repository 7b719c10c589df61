"""An MCP client and its user's browser, which sign in to `/mcp/{agentId}` step by step."""

import base64
import hashlib
import json
import secrets
from urllib.parse import parse_qsl, urlsplit

REDIRECT = "https://client.example/callback"
MCP_HEADERS = {"Accept": "application/json, text/event-stream"}


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


class Browser:
    """Keeps its own cookies, though it shares the test's connections."""

    def __init__(self, person):
        self.http, self.cookies = person.http, {}
        self.sign_in(person)

    def sign_in(self, person):
        assert self.send("POST", "/api/sign-in", json={"token": person.token}).is_success

    def send(self, method, path, headers=None, **options):
        cookie = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        headers = {"X-Requested-With": "portal", "Cookie": cookie} | (headers or {})
        response = self.http.request(method, path, headers=headers, **options)
        self.http.cookies.clear()
        for line in response.headers.get_list("set-cookie"):
            name, _, value = line.partition(";")[0].partition("=")
            self.cookies[name] = value
            if "Max-Age=0" in line:
                del self.cookies[name]
        return response


class OAuthClient:
    def __init__(self, server, agent="agent", **metadata):
        self.http, self.url, self.agent = server.http, server.url, agent
        self.verifier = secrets.token_urlsafe(32)
        metadata = {"client_name": "Editor", "redirect_uris": [REDIRECT]} | metadata
        registered = self.http.post("/oauth/register", json=metadata)
        assert registered.status_code == 201, registered.text
        self.id, self.secret = (registered.json().get(n) for n in ("client_id", "client_secret"))
        self.redirect_uri = metadata["redirect_uris"][0]

    def authorize(self, browser, **changes):
        hashed = hashlib.sha256(self.verifier.encode()).digest()
        query = {
            "response_type": "code",
            "client_id": self.id,
            "redirect_uri": self.redirect_uri,
            "code_challenge": base64.urlsafe_b64encode(hashed).decode().rstrip("="),
            "code_challenge_method": "S256",
            "resource": f"{self.url}/mcp/{self.agent}",
            "state": "a b&c",
        }
        return browser.send("GET", "/oauth/authorize", params=query | changes)

    def begin(self, browser, **changes):
        """Returns the API path of the consent."""
        response = self.authorize(browser, **changes)
        assert response.status_code == 302, response.text
        return response.headers["location"].replace(f"{self.url}/consent/", "/api/consents/")

    def code(self, person):
        browser = Browser(person)
        answer = browser.send("POST", self.begin(browser), json={"allow": True})
        assert answer.is_success, answer.text
        return query_of(answer.json()["url"])["code"]

    def post(self, path, auth=None, **form):
        return self.http.post(path, data={"client_id": self.id} | form, auth=auth)

    def exchange(self, code, **changes):
        form = {"code": code, "code_verifier": self.verifier, "redirect_uri": self.redirect_uri}
        return self.post("/oauth/token", **{"grant_type": "authorization_code"} | form | changes)

    def refresh(self, tokens, **changes):
        form = {"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]}
        return self.post("/oauth/token", **form | changes)

    def connect(self, person):
        response = self.exchange(self.code(person))
        assert response.is_success, response.text
        return response.json()

    def rpc(self, tokens, method="tools/list", params=None, path=None):
        headers = MCP_HEADERS | {"Authorization": f"Bearer {tokens['access_token']}"}
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
        return self.http.post(path or f"/mcp/{self.agent}", json=body, headers=headers)

    def call(self, tokens, tool, **arguments):
        params = {"name": tool, "arguments": arguments, "_meta": {"orchestrator/wait": False}}
        response = self.rpc(tokens, "tools/call", params)
        assert response.is_success, response.text
        return json.loads(response.text.rpartition("data: ")[2])["result"]

    def is_signed_in(self, tokens):
        return {200: True, 401: False}[self.rpc(tokens).status_code]
