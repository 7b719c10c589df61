"""Tools that are HTTP requests, and signing in with fetched tokens."""

import base64
import json
import socket

import pytest
from ruamel.yaml import YAML

from tests.governance.limits.test_grants import outcomes
from tests.support.agents import calls, each_run
from tests.support.http_api import Api
from tests.support.serving import serve_in_thread
from tests.test_docs import examples


@pytest.fixture
def api():
    api = Api()

    async def app(scope, receive, send):
        await api.app(scope, receive, send)

    with serve_in_thread(app) as api.url:
        yield api


@pytest.fixture
def calling(admin, add_agent):
    """In each run, `agent` calls the request once with each of the arguments."""

    def set_up(*arguments, **http):
        add_agent(each_run(calls(*(("api", each) for each in arguments or [{}]))))
        admin.post("/api/tools", {"name": "api", "http": http})
        return admin.grant("api")

    return set_up


@pytest.fixture
def oauth(admin, api, mark):
    admin.post("/api/credentials", {"key": "SECRET", "value": mark})
    return {
        "type": "oauth2_client_credentials",
        "token_url": f"{api.url}/token",
        "client_id": "shop",
        "client_secret": "{{secrets.SECRET}}",
    }


def everything(admin, run):
    return json.dumps([run, admin.events(run), admin.messages(run), admin.audit()])


def test_the_manuals_tool_sends_its_request(admin, user, add_agent, api, mark):
    manual = examples("docs/how-to/http-tools.md", "yaml")[0].replace(
        "https://shop.example", api.url
    )
    add_agent(each_run(calls(("refund", {"order": "7", "reason": "Late"}))))
    admin.post("/api/credentials", {"key": "SHOP_KEY", "value": mark})
    admin.post("/api/apply", {"resources": YAML(typ="safe").load(manual)})
    admin.grant("refund")

    assert outcomes(user, user.run()) == ["ok"]
    (seen,) = api.seen
    assert (seen["target"], seen["body"]) == ("/orders/7/refunds?", '{"reason":"Late"}')
    assert seen["headers"]["authorization"] == f"Bearer {mark}"
    assert seen["headers"]["idempotency-key"]


def test_an_argument_stays_in_its_place(admin, user, calling, api):
    unfit = [{"id": id} for id in ("..", "", "a/b", "a\\b", "%2e%2e", "..;", f"{api.url}/other")]
    unfit += [{"id": "1", "tag": "a\r\nB: c"}, {"id": "1", "secrets": {"KEY": "mine"}}]
    fit = {"id": "@a?b#", "q": "x&y=1", "note": '{{secrets.KEY}}","admin":"1'}
    body = {"note": "{{note}}", "left": "{{out}}"}
    url = api.url + "/{id}?q={q}"
    calling(*unfit, fit, url=url, method="POST", headers={"X-Tag": "{{tag}}"}, body=body)

    assert outcomes(user, user.run()) == ["invalid_arguments"] * len(unfit) + ["ok"]
    (seen,) = api.seen
    assert seen["target"] == "/%40a%3Fb%23?q=x%26y%3D1"
    assert json.loads(seen["body"]) == {"note": fit["note"]}
    for open_ended in (
        {"url": "http://{host}/"},
        {"url": api.url + "{rest}"},
        {"url": api.url + "/?{name}=1"},
        {"url": api.url, "headers": {"Host": "{{host}}"}},
        {"url": api.url, "headers": {"{{name}}": "1"}},
    ):
        admin.post("/api/tools", {"name": "open", "http": open_ended}, expect=422)


def test_a_burst_shares_one_token_and_one_refresh(admin, user, calling, api, oauth, mark):
    calling({}, {}, {}, url=f"{api.url}/private", auth=oauth)
    theirs = {"name": "mine", "http": {"url": f"{api.url}/mine", "auth": oauth}}
    admin.user("dev", "developer").post("/api/tools", theirs, expect=403)

    for fetches in (1, 2):
        results = [json.loads(each["content"]) for each in user.messages(user.run(), "tool")]

        assert len(api.tokens) == fetches
        assert [r["headers"]["authorization"] for r in results] == ["Bearer [redacted]"] * 3
        api.valid.clear()
    basic = base64.b64encode(f"shop:{mark}".encode()).decode()
    assert api.fetches[0]["headers"]["authorization"] == f"Basic {basic}"
    assert api.fetches[0]["body"] == "grant_type=client_credentials"


def test_the_token_request_names_the_api_that_it_is_for(user, calling, api, oauth):
    calling(url=f"{api.url}/private", auth=oauth | {"audience": "shop", "resource": "urn:shop"})

    assert outcomes(user, user.run()) == ["ok"]
    sent = api.fetches[0]["body"]
    assert sent == "grant_type=client_credentials&audience=shop&resource=urn%3Ashop"


def test_a_new_token_that_is_refused_too_ends_the_call(user, calling, api, oauth):
    calling(url=f"{api.url}/private", auth=oauth)
    api.honours_new_tokens = False

    assert outcomes(user, user.run()) == ["tool_error"]
    assert (len(api.tokens), len(api.seen)) == (2, 2)


def test_each_user_has_an_exchanged_token_of_their_own(admin, user, calling, api, oauth, mark):
    auth = {
        "type": "token_exchange",
        "request": {"url": f"{api.url}/token", "body": {"key": "{{secrets.SECRET}}"}},
        "extract": {"tokenPath": "$.all[0].id"},
        "apply": {"location": "query", "name": "ticket"},
    }
    calling(url=f"{api.url}/private", auth=auth)
    shop = admin.user("shop", "service")

    runs = [user.run(), shop.run(onBehalfOf="requester"), shop.run(onBehalfOf="other"), user.run()]
    user.post("/api/credentials", {"key": "SECRET", "value": "their-own", "userId": "requester"})
    runs.append(user.run())

    sent = [seen["target"].removeprefix("/private?ticket=") for seen in api.seen]
    assert sent == [api.tokens[number] for number in (0, 1, 2, 0, 3)]
    assert [json.loads(fetch["body"])["key"] for fetch in api.fetches] == [mark] * 3 + ["their-own"]
    assert all("ticket=[redacted]" in run["output"] for run in runs)


def test_an_mcp_server_is_listed_and_called_with_a_token(admin, user, add_agent, api, oauth):
    add_agent(each_run(calls(("me", {}))))
    admin.post("/api/mcp-servers", {"name": "private", "url": f"{api.url}/mcp", "auth": oauth})
    assert admin.tool("me", "private")["inputSchema"] == {"type": "object"}
    admin.grant("me")

    for fetches in (2, 3):
        assert "Bearer [redacted]" in user.run()["output"]
        assert len(api.tokens) == fetches
        api.valid.clear()

    sent = [seen["headers"]["authorization"] for seen in api.seen]
    assert sent == [f"Bearer {token}" for token in api.tokens[1:]]


def test_an_echoed_secret_or_token_is_scrubbed(admin, user, calling, api, oauth, mark):
    key = {"key": "{{secrets.SECRET}}"}
    url = api.url + "/?status={status}"
    calling({"status": "200"}, {"status": "422"}, url=url, params=key, auth=oauth)

    run = user.run()

    assert outcomes(user, run) == ["ok", "tool_error"]
    assert all(mark in seen["target"] for seen in api.seen)
    assert all("key=[redacted]" in each["content"] for each in user.messages(run, "tool"))
    shown = everything(admin, run)
    assert mark not in shown
    assert api.tokens[0] not in shown


def test_an_approval_does_not_cover_a_changed_request(admin, user, calling, api):
    http = {"url": f"{api.url}/pay", "method": "POST"}
    grant = calling(**http)
    admin.patch(f"/api/grants/{grant['id']}", {"conditions": {"requireApproval": True}})
    (first,) = user.pending(run := user.run())

    admin.patch("/api/tools/api", {"http": http | {"headers": {"X-Account": "live"}}})
    user.approve(first)

    (second,) = user.pending(user.wait(run))
    assert (second["kind"], api.seen) == (first["kind"], [])
    user.approve(second)
    assert outcomes(user, user.ended(run)) == ["ok"]
    assert [seen["headers"]["x-account"] for seen in api.seen] == ["live"]


def test_guardrails_screen_arguments_and_results(admin, user, calling, api):
    card, address = "4111 1111 1111 1111", "ann@shop.example"
    answers = [
        {"text": address, "type": "application/octet-stream"},
        {"text": json.dumps({"to": address}).replace("@", "\\u0040"), "type": "application/json"},
        {"text": address, "status": "404"},
    ]
    calling({"text": card}, *answers, url=api.url + "/?text={text}&type={type}&status={status}")
    for stage, pattern in [("arguments", card), ("results", address)]:
        rule = {"detector": "patterns", "patterns": [pattern], "action": "redact"}
        admin.post("/api/guardrails", {"name": stage, "stages": [stage], **rule})

    results = user.messages(user.run(), "tool")

    assert not any("4111" in seen["target"] for seen in api.seen)
    assert ["[redacted" in str(result["content"]) for result in results] == [True] * 4
    assert "shop.example" not in json.dumps(results)


@pytest.mark.parametrize("status", [500, 303])
def test_a_write_that_may_have_run_is_not_repeated(user, calling, api, status):
    calling(url=f"{api.url}/?status={status}", method="POST")

    (surface,) = user.pending(user.run())

    assert (surface["kind"], len(api.seen)) == ("outcome_unknown", 1)


def test_a_server_that_takes_no_connection_opens_its_circuit(admin, user, calling):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        calling(*[{}] * 5, url=f"http://127.0.0.1:{deaf.getsockname()[1]}", method="POST")

        assert outcomes(user, user.run()) == ["tool_unavailable"] * 5
        assert [event["data"]["state"] for event in admin.audit(type="tool:circuit")] == ["open"]
        assert "was not sent" in user.run()["output"]
