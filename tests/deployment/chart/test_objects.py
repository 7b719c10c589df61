"""The chart's objects, held to Kubernetes' schemas and to what an upgrade needs."""

import copy
import re
import tomllib

import pytest
from kubernetes_validate.utils import ValidationError, validate
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from orchestrator_cli.settings import PREFIX, Settings
from tests.deployment.chart.helm import ADDITIONS, BASIC, CHART, helm, pods, render
from tests.support.paths import ROOT

OLDEST, NEWEST = "1.28", "1.37"
THE_REST = {
    "image": {"digest": f"sha256:{'0' * 64}", "pullSecrets": ["registry"]},
    "database": {"directUrlSecret": {"name": "postgres", "key": "direct"}},
    "api": {"replicas": None},
    "service": {"type": "LoadBalancer", "annotations": {"internal": "true"}},
    "listenAddress": "::",
    "serviceAccountName": "123",
    "podAnnotations": {"note": "a: b\n# c"},
    "podLabels": {"team": "yes", "app.kubernetes.io/component": "mine"},
    "nodeSelector": {"pool": "1"},
    "tolerations": [{"key": "pool", "operator": "Exists"}],
    "affinity": {"podAntiAffinity": {}},
    "volumes": [{"name": "authorities", "configMap": {"name": "authorities"}}],
    "volumeMounts": [{"name": "authorities", "mountPath": "/etc/authorities"}],
    **dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup")),
}


@pytest.fixture(scope="module")
def basic():
    return render()


@pytest.fixture(scope="module")
def full():
    return render(*ADDITIONS, THE_REST, release=f"release.{'x' * 45}")


@pytest.mark.parametrize("values", [[BASIC], [BASIC, *ADDITIONS, THE_REST]], ids=["basic", "full"])
def test_helm_lint_passes(values):
    result = helm("lint", "--strict", CHART, values=values)

    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("version", [OLDEST, NEWEST])
def test_every_object_fits_kubernetes_schemas(basic, full, version):
    for each in (*basic.values(), *full.values()):
        assert validate(each, version, strict=True) == version
        assert re.fullmatch(r"[a-z][a-z0-9-]{0,61}[a-z0-9]", each["metadata"]["name"])

    misspelt = copy.deepcopy(basic["Deployment", "api"])
    misspelt["spec"]["template"]["spec"]["containers"][0]["readynessProbe"] = {}
    with pytest.raises(ValidationError, match="readynessProbe"):
        validate(misspelt, version, strict=True)


def test_the_chart_is_of_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    chart = (CHART / "Chart.yaml").read_text()

    assert f'version: {version}\nappVersion: {version}\nkubeVersion: ">={OLDEST}.0-0"' in chart


def test_the_database_is_migrated_first_and_old_workers_end_before_new_ones_start(full):
    hooks = full["Job", "migrate"]["metadata"]["annotations"]["helm.sh/hook"]

    assert hooks.split(",") == ["pre-install", "pre-upgrade", "pre-rollback"]
    assert full["Deployment", "worker"]["spec"]["strategy"] == {"type": "Recreate"}
    # A hook runs before the chart's own objects exist, so there are none that a pod could need.
    assert not {kind for kind, _ in full} & {"Secret", "ConfigMap", "ServiceAccount"}


def test_each_selector_finds_its_own_pods_only(full):
    labels = {name: pod["metadata"]["labels"] for name, pod in pods(full).items()}
    selecting = {key: each["spec"].get("selector") for key, each in full.items()}

    selected = {
        key: [
            n for n in labels if selector.get("matchLabels", selector).items() <= labels[n].items()
        ]
        for key, selector in selecting.items()
        if selector
    }

    assert len(selected) == 5
    assert selected == {(kind, component): [component] for kind, component in selected}


def test_the_ingress_leads_from_the_public_address_to_the_api(basic):
    (rule,) = basic["Ingress", "api"]["spec"]["rules"]
    backend, service = rule["http"]["paths"][0]["backend"]["service"], basic["Service", "api"]
    (port,) = service["spec"]["ports"]

    assert rule["host"] == "agents.example.com"
    assert backend == {"name": service["metadata"]["name"], "port": {"name": port["name"]}}
    assert port["targetPort"] == pods(basic)["api"]["spec"]["containers"][0]["ports"][0]["name"]
    assert ("Ingress", "api") not in render({"ingress": {"enabled": False}})


@pytest.mark.parametrize(
    ("values", "believed"),
    [
        ({}, ["10.244.1.7", "fd00::7"]),
        ({"env": {"FORWARDED_ALLOW_IPS": "10.244.0.0/16"}}, ["10.244.1.7"]),
        ({"ingress": {"enabled": False}}, []),
    ],
)
def test_the_api_believes_the_ingress_about_a_clients_address(values, believed):
    env = pods(render(values))["api"]["spec"]["containers"][0]["env"]
    given = "".join(each["value"] for each in env if each["name"] == "FORWARDED_ALLOW_IPS")

    trusted = ProxyHeadersMiddleware(None, given).trusted_hosts

    assert [it for it in ("10.244.1.7", "fd00::7", "203.0.113.9") if it in trusted] == believed


def test_no_pod_is_root_or_gets_more_than_it_needs(basic, full):
    user = int(re.search(r"^USER (\d+)", (ROOT / "Dockerfile").read_text(), re.M)[1])

    for pod in (each["spec"] for each in pods(basic).values()):
        assert pod["securityContext"].items() >= {"runAsNonRoot": True, "runAsUser": user}.items()
        assert (pod["enableServiceLinks"], pod["automountServiceAccountToken"]) == (False, False)
        assert pod["containers"][0]["securityContext"] == {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        }
    assert "runAsUser" not in pods(full)["api"]["spec"]["securityContext"]
    assert [
        e for e in pods(full)["migrate"]["spec"]["containers"][0]["env"] if "valueFrom" in e
    ] == [
        {
            "name": "ORCHESTRATOR_DATABASE_URL",
            "valueFrom": {"secretKeyRef": THE_REST["database"]["directUrlSecret"]},
        }
    ]


def test_every_setting_in_the_chart_exists(full):
    given = {e["name"] for pod in pods(full).values() for e in pod["spec"]["containers"][0]["env"]}

    known = {PREFIX + name.upper() for name in Settings.model_fields}
    assert given - known == {"PGSSLMODE", "PGSSLROOTCERT", "FORWARDED_ALLOW_IPS"}


def test_values_reach_the_process_as_they_were_written():
    written = {"BIG": 1_000_000, "FLAG": True, "TEXT": 'no: "$(ORCHESTRATOR_SECRET_KEY)"\n{{ . }}'}

    env = pods(render({"env": written}))["worker"]["spec"]["containers"][0]["env"]

    assert [each["value"] for each in env if each["name"] in written] == [
        "1000000",
        "true",
        'no: "$$(ORCHESTRATOR_SECRET_KEY)"\n{{ . }}',
    ]


SECRET_SETTINGS = [
    PREFIX + name.upper()
    for name, field in Settings.model_fields.items()
    if "SecretStr" in str(field.annotation)
]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"publicUrl": ""}, "Set publicUrl"),
        ({"image": {"repository": ""}}, "Set image.repository"),
        ({"temporal": {"address": ""}}, "Set temporal.address"),
        ({"temporal": {"address": "https://temporal"}}, "/temporal/address"),
        ({"temporal": {"apiKey": "plain"}}, "'apiKey' not allowed"),
        ({"temporal": {"apiKeySecret": {"name": "temporal"}}}, "/temporal/apiKeySecret"),
        ({"wroker": {}}, "'wroker' not allowed"),
        ({"runAsUser": 0}, "/runAsUser"),
        ({"publicUrl": "http://agents.example.com"}, "must be https://HOST"),
        ({"publicUrl": "https://example.com/agents"}, "no path"),
        ({"env": {"ORCHESTRATOR_PUBLIC_URL": "https://other.example.com"}}, "The chart sets"),
        ({"env": {"A": "b"}, "secretEnv": {"A": {"name": "a", "key": "b"}}}, "Keep one"),
        *(({"env": {name: "plain"}}, name) for name in [*SECRET_SETTINGS, "OPENAI_API_KEY"]),
    ],
)
def test_a_mistake_or_a_secret_in_the_values_is_refused_by_name(values, words):
    result = helm("template", CHART, values=[BASIC, values])

    assert result.returncode == 1
    assert words in result.stderr
