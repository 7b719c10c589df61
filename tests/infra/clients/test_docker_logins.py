"""Registry credentials, in the forms that `docker login` stores them."""

import base64
import os

import pytest

from orchestrator.infra.clients.docker_logins import DockerLogins

HUB = "https://index.docker.io/v1/"
HELPER = f"""#!/bin/sh
[ "$1 $(cat)" = "get {HUB}" ] || {{ echo "credentials not found in native keychain"; exit 1; }}
echo '{{"ServerURL": "{HUB}", "Username": "shop", "Secret": "from-helper"}}'
"""


def auth(text):
    return {"auth": base64.b64encode(text.encode()).decode()}


def login(password, address=HUB):
    return {"username": "shop", "password": password, "serveraddress": address}


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        ("docker.io/shop/agent:1", login("a:b")),
        ("index.docker.io/shop/agent", login("a:b")),
        ("shop/agent", login("a:b")),
        ("ghcr.io/shop/agent", login("github", "ghcr.io")),
        ("shop.azurecr.io/agent", {"identitytoken": "t", "serveraddress": "shop.azurecr.io"}),
        ("docker.io.example/agent", None),
        ("quay.io/shop/agent", None),
        ("damaged.example/agent", None),
    ],
)
async def test_an_image_gets_only_its_own_registrys_credentials(image, expected):
    auths = {
        f"{HUB}access-token": auth("shop:session"),
        HUB: auth("shop:a:b"),
        "https://ghcr.io": {"username": "shop", "password": "github"},
        "shop.azurecr.io": auth("00000000:") | {"identitytoken": "t"},
        "quay.io": {},
        "damaged.example": {"auth": "?"},
    }

    assert await DockerLogins(auths=auths).for_image(image) == expected


async def test_a_credential_helper_is_asked(tmp_path, monkeypatch, caplog):
    helper = tmp_path / "docker-credential-desktop"
    helper.write_text(HELPER)
    helper.chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.defpath}")
    logins = DockerLogins(auths={HUB: {}}, credsStore="desktop", credHelpers={"gcr.io": "absent"})

    assert await logins.for_image("docker.io/shop/agent") == login("from-helper")
    assert await logins.for_image("ghcr.io/shop/agent") is None
    assert not caplog.text
    assert await logins.for_image("gcr.io/shop/agent") is None
    assert "docker-credential-absent" in caplog.text
