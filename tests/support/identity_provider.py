"""The `oidc-provider` program, and a browser's steps through it."""

import json
import subprocess
import time
from contextlib import contextmanager

import httpx
from joserfc import jwt
from joserfc.jwk import RSAKey
from ruamel.yaml import YAML

from tests.support.node import NODE_MODULES, node
from tests.support.paths import ROOT
from tests.support.stack import WAIT

PORTAL = {"X-Requested-With": "portal"}
MANUAL = ROOT / "docs/how-to/sign-in.md"


def signed(key, **claims):
    now = int(time.time())
    claims = {name: v for name, v in ({"iat": now, "exp": now + 600} | claims).items() if v}
    return jwt.encode({"alg": "RS256", "kid": key.kid}, claims, key)


def new_key():
    return RSAKey.generate_key(2048, auto_kid=True)


class IdentityProvider:
    def __init__(self, http, key):
        self.http = http
        self.key = key
        self.issuer = str(http.base_url).rstrip("/")

    def person(self, sub, *groups, **claims):
        claims = {"email": f"{sub}@example.com", "email_verified": True, "groups": groups} | claims
        self.http.post("/people", json={"sub": sub, **claims}).raise_for_status()

    def client(self, **metadata):
        client = self.http.post("/reg", json=metadata).raise_for_status().json()
        return client["client_id"], client.get("client_secret")

    def connect(self, admin, id="company", auth="client_secret_basic", **fields):
        """Registers each with the other, as the manual's example does."""
        back = f"{admin.url}/sign-in/{admin.get('/api/me')['tenantId']}/{id}"
        client_id, secret = self.client(redirect_uris=[back], token_endpoint_auth_method=auth)
        example = YAML(typ="safe").load(MANUAL.read_text().split("```yaml")[1].split("```")[0])
        ours = {"id": id, "issuer": self.issuer, "clientId": client_id, "clientSecret": secret}
        return admin.post(
            "/api/identity-providers", example["identityProviders"][0] | ours | fields
        )

    def answer(self, browser, tenant, login, provider="company", path="/"):
        """Begins a sign-in, logs in, and returns what the Portal would post to finish it."""
        body = {"tenantId": tenant, "providerId": provider, "path": path}
        url = browser.post("/api/sign-in/begin", json=body).raise_for_status().json()["url"]
        with httpx.Client(base_url=self.issuer, timeout=WAIT) as there:
            login_page = there.get(url).headers["location"]
            resumed = there.get(login_page, params={"login": login}).headers["location"]
            back = httpx.URL(there.get(resumed).headers["location"])
        told = {name: back.params.get(name, "") for name in ("state", "code", "error")}
        return told | {"path": back.path}


@contextmanager
def identity_provider():
    with provider_program("identity_provider.mjs") as (http, key):
        yield IdentityProvider(http, key)


@contextmanager
def provider_program(name):
    key = new_key()
    script = NODE_MODULES.with_name(name)
    command = [node(), script, json.dumps(key.as_dict(private=True))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            issuer = next(line for line in process.stdout if line.startswith("http://")).strip()
            with httpx.Client(base_url=issuer, timeout=60) as http:
                yield http, key
        finally:
            process.kill()
