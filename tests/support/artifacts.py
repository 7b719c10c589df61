"""Uploading and downloading files, as a user does."""


def upload(caller, content, media_type="text/plain", *, expect=201, **params):
    headers = caller.headers | {"Content-Type": media_type}
    response = caller.http.post("/api/artifacts", content=content, headers=headers, params=params)
    assert response.status_code == expect, response.text
    return response.json()


def download(caller, artifact, headers=None, **params):
    return caller.send("GET", f"/api/artifacts/{artifact['id']}/content", None, headers, **params)


def naming(artifact, text="Read this"):
    """A run's input."""
    return [{"type": "text", "text": text}, {"type": "file", "artifactId": artifact["id"]}]
