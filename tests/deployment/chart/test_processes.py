"""Runs the chart's pods as processes, with their rendered arguments, variables, files and probes.

It does the kubelet's part. Only the ports, and the folder that holds the mounts, are its own.
"""

import json
import re
import secrets
import signal
import time
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import httpx

from agentic_sdk.cli.ports import ReservedPort
from orchestrator_cli.embedded import embedded_servers
from tests.deployment.chart.helm import ADDITIONS, pods, render
from tests.deployment.chart.tls_proxy import make_certificate, tls_proxy
from tests.support.agents import call, echo_results
from tests.support.paths import ROOT
from tests.support.processes import environment
from tests.support.stack import connected
from tests.support.warm_start import WarmProcess


class Pod:
    def __init__(self, template, stored, root, port=None):
        self.spec = template["spec"]
        (self.container,) = self.spec["containers"]
        self.log = root.with_suffix(".log")
        self.log.touch()
        mounts = {each["name"]: each["mountPath"] for each in self.container["volumeMounts"]}
        for volume in self.spec["volumes"]:
            (folder := root / mounts[volume["name"]].lstrip("/")).mkdir(parents=True)
            for item in volume.get("secret", {}).get("items", ()):
                (folder / item["path"]).write_text(
                    stored[volume["secret"]["secretName"]][item["key"]]
                )

        def value(variable):
            if reference := variable.get("valueFrom", {}).get("secretKeyRef"):
                return stored[reference["name"]][reference["key"]]
            text = variable["value"].replace("$$", "$")
            return f"{root}{text}" if text.startswith(tuple(mounts.values())) else text

        variables = {each["name"]: value(each) for each in self.container["env"]}
        self.ports = {each["name"]: port for each in self.container.get("ports", ())}
        moved = {str(each["containerPort"]): str(port) for each in self.container.get("ports", ())}
        arguments = [moved.get(argument, argument) for argument in self.container["args"]]
        home = root / "home/orchestrator"
        self.process = WarmProcess(arguments, environment(HOME=home, **variables), self.log)

    def probe(self, name):
        probe = self.container[name]
        url = f"http://127.0.0.1:{self.ports[probe['httpGet']['port']]}{probe['httpGet']['path']}"
        with suppress(httpx.TransportError):
            return httpx.get(url, timeout=probe["timeoutSeconds"], trust_env=False).status_code
        return None

    def wait_for(self, name, status):
        deadline = time.monotonic() + 90
        while self.probe(name) != status:
            assert time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.1)

    def finish(self):
        printed = self.process.stdout.read()
        self.process.communicate(self.spec.get("terminationGracePeriodSeconds", 30))
        assert self.process.returncode == 0, printed + self.log.read_text()
        return printed

    def delete(self):
        self.process.send_signal(signal.SIGTERM)
        self.finish()


def test_the_rendered_pods_serve_a_governed_run_over_tls(tmp_path, agents, tools, mark):
    assert re.search(r'^ENTRYPOINT \["orchestrator"\]', (ROOT / "Dockerfile").read_text(), re.M)
    certificate, key = make_certificate(tmp_path)
    api_port, worker_port, token = ReservedPort(), ReservedPort(), secrets.token_hex(16)
    url = f"http://127.0.0.1:{api_port.number}"
    with ExitStack() as stack:
        servers = stack.enter_context(
            embedded_servers(tmp_path / "d", postgres=True, temporal=True)
        )
        plain = urlsplit(servers.database_url)
        database = stack.enter_context(tls_proxy(plain.port, certificate, key, is_postgres=True))
        temporal = stack.enter_context(tls_proxy(servers.temporal.port, certificate, key))
        database_url = f"postgresql://{plain.username}:{plain.password}@localhost:{database}"
        stored = {
            "orchestrator": {
                "secret-key": secrets.token_hex(32),
                "admin-token": token,
                "database-url": database_url + plain.path,
                "metrics-token": "m" * 16,
                "mcp.json": json.dumps({"mcpServers": {"tools": {"url": tools.url}}}),
            },
            "postgres-ca": {"ca.crt": certificate.read_text()},
            "temporal": {"api-key": "any-key", "ca.crt": certificate.read_text()},
            "temporal-client": {"tls.crt": certificate.read_text(), "tls.key": key.read_text()},
        }
        here = {
            "publicUrl": url,
            "ingress": {"enabled": False},
            "temporal": {"address": f"localhost:{temporal}", "namespace": "default"},
        }
        templates = pods(render(*ADDITIONS, here))

        def start(name, port=None):
            return Pod(templates[name], stored, tmp_path / name, port)

        assert start("migrate").finish() == "The database is up to date\n"
        running = [start("api", api_port.number), start("worker", worker_port.number)]
        for pod in running:
            stack.callback(pod.delete)
        for pod in running:
            assert pod.container["args"][1:3] == ["--host", "0.0.0.0"]  # where the kubelet asks
            pod.wait_for("startupProbe", 200)
            pod.wait_for("readinessProbe", 200)

        admin = stack.enter_context(connected(url, token))
        agent = agents.add(call("pay", {"amount": 1, "to": mark}), echo_results)
        admin.post("/api/agents", {"name": "agent", "agUiUrl": agent.url})
        admin.tool("pay")
        admin.grant("pay")
        assert admin.run()["status"] == "completed"
        assert len(tools.calls(to=mark)) == 1
        templates["doctor"]["spec"]["containers"][0]["args"] += ["--timeout", "30"]
        assert re.search(r"ok +server tools.*Nothing is wrong", start("doctor").finish(), re.S)

        servers.postgres.stop()

        for pod in running:
            pod.wait_for("readinessProbe", 503)
            assert pod.probe("livenessProbe") == 200
