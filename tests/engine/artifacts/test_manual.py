"""The examples of docs/how-to/artifacts.md."""

import json
import os
import subprocess
from base64 import b64decode

from tests.deployment.chart.helm import pods, render
from tests.support.agents import say
from tests.test_docs import examples

PAGE, ORDERS = "docs/how-to/artifacts.md", b"id,days\n17,3\n18,9\n"


def test_a_file_is_uploaded_named_and_downloaded_with_curl(user, add_agent, tmp_path):
    agent = add_agent(say("18"), name="support")
    (tmp_path / "orders.csv").write_bytes(ORDERS)
    environment = {"PATH": os.environ["PATH"], "URL": user.url, "TOKEN": user.token}

    subprocess.run(["sh", "-ec", *examples(PAGE, "sh")], cwd=tmp_path, env=environment, check=True)

    uploaded, shown = json.loads((tmp_path / "upload.json").read_text()), examples(PAGE, "json")[0]
    assert uploaded == json.loads(shown) | {key: uploaded[key] for key in ("id", "createdAt")}
    assert json.loads((tmp_path / "run.json").read_text())["output"] == "18"
    sent = agent.requests[0]["messages"][0]["content"][1]["source"]["value"]
    assert b64decode(sent) == (tmp_path / "copy.csv").read_bytes() == ORDERS


def test_the_chart_gives_the_bucket_to_all_but_the_migration():
    given = {
        component: {
            each["name"].removeprefix("ORCHESTRATOR_S3_"): each.get("value")
            or each["valueFrom"]["secretKeyRef"]["key"]
            for each in pod["spec"]["containers"][0]["env"]
            if "_S3_" in each["name"]
        }
        for component, pod in pods(render(*examples(PAGE, "yaml"))).items()
    }

    assert given["migrate"] == {}
    assert given["api"] == given["worker"]
    assert given["api"] == {
        "BUCKET": "orchestrator-artifacts",
        "ENDPOINT_URL": "https://storage.example.com",
        "REGION": "eu-west-1",
        "ACCESS_KEY_ID": "access-key-id",
        "SECRET_ACCESS_KEY": "secret-access-key",
    }
