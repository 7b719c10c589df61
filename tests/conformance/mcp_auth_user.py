"""The "client" that the suite starts: an administrator who adds its server and calls a tool.

It knows nothing of OAuth. It uses the public API, and follows links as a browser does.
"""

import json
import os
import sys
from uuid import uuid4

import httpx

SERVER = "/api/mcp-servers/remote"
# Far more than the suite allows, so that the orchestrator's limit is the one that it sees.
MAX_CONSENTS = 10


def checked(response):
    if response.is_error:
        sys.exit(f"{response.request.url.path}: {response.text}")
    return response.json()


def connect(api):
    page = checked(api.post(f"{SERVER}/connect"))["url"]
    back = api.get(httpx.get(page).headers["location"])
    if back.is_error:
        checked(back)


def use(api, server_url, given):
    client = {"clientId": given.get("client_id"), "clientSecret": given.get("client_secret")}
    auth = {"type": "oauth", "per": "tenant"} | {name: it for name, it in client.items() if it}
    checked(api.post("/api/agents", json={"name": "suite"}))
    checked(api.post("/api/mcp-servers", json={"name": "remote", "url": server_url, "auth": auth}))
    for _ in range(MAX_CONSENTS):
        connect(api)
        imported = api.post(f"{SERVER}/import", json={"agentId": "suite", "requireApproval": False})
        if "not_connected" not in imported.text:
            break
    checked(imported)
    key = checked(api.post("/api/agents/suite/keys"))["token"]
    for _ in range(MAX_CONSENTS):
        call = {"name": "test-tool", "arguments": {}}
        answer = api.post(
            "/mcp",
            json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call},
            headers={
                "authorization": f"Bearer {key}",
                "accept": "application/json, text/event-stream",
            },
        )
        print(answer.text)
        if "approval_pending" not in answer.text:
            return
        connect(api)


def main():
    if not os.environ["MCP_CONFORMANCE_SCENARIO"].startswith("auth/"):
        return
    headers = {"authorization": f"Bearer {os.environ['SUITE_TOKEN']}"}
    with httpx.Client(base_url=os.environ["SUITE_URL"], headers=headers, timeout=120) as api:
        tenant = checked(api.post("/api/tenants", json={"id": uuid4().hex}))
        api.headers["authorization"] = f"Bearer {tenant['token']}"
        use(api, sys.argv[1], json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}")))


if __name__ == "__main__":
    main()
