"""Approving in Slack, as a workspace's members see it."""

import json
from types import SimpleNamespace

import pytest
from ruamel.yaml import YAML

from tests.support.agents import call, echo_results
from tests.support.slack import (
    APP_TOKEN,
    BOT_TOKEN,
    CHANNEL,
    SIGNING_SECRET,
    WORKSPACE,
    Refused,
    buttons_of,
    parts_of,
    slack_workspace,
    text_of,
)
from tests.test_docs import examples

FIRST, SECOND, OTHER = "U0FIRST", "U0SECOND", "U0OTHER"
APP = "/api/slack-apps/acme"


@pytest.fixture
def slack():
    with slack_workspace() as slack:
        slack.member(FIRST)
        slack.member(SECOND, "second@example.com")
        slack.member(OTHER)
        yield slack


@pytest.fixture
def team(admin, user, slack, add_agent, mark):
    """`first` is linked by an administrator, and `second` by their address."""
    team = SimpleNamespace(arguments={"amount": 1, "to": mark})
    team.first, team.second = (admin.user(id, groups=["finance"]) for id in ("first", "second"))
    admin.patch("/api/users/second", {"email": "second@example.com"})
    add_agent(
        lambda body: call("pay", team.arguments) if len(body["messages"]) == 1 else echo_results
    )
    admin.tool("pay")
    admin.post("/api/approval-policies", {"name": "finance", "approvers": {"groups": ["finance"]}})
    admin.grant("pay", approvalPolicy="finance")
    app = {"name": "acme", "workspaceId": WORKSPACE, "channelId": CHANNEL, "apiUrl": slack.api_url}
    secrets = {"botToken": BOT_TOKEN, "signingSecret": SIGNING_SECRET}
    admin.post("/api/slack-apps", app | secrets | {"members": {"first": FIRST}})
    team.url = f"{admin.url}/slack/{admin.get('/api/me')['tenantId']}/acme"

    def ask(**rules):
        admin.patch("/api/approval-policies/finance", rules)
        team.run = user.run()
        (team.surface,) = admin.pending(team.run)

    def press(*pressed, **how):
        assert slack.send_signed(team.url, slack.press(*pressed, **how)) == 200

    def votes():
        surface = admin.get(f"/api/surfaces/{team.surface['id']}")
        return {vote["userId"]: vote["decision"] for vote in surface["votes"]}

    team.ask, team.press, team.votes = ask, press, votes
    yield team
    admin.send("DELETE", APP)


def test_two_approvers_decide_in_slack_and_every_message_follows(admin, user, slack, team, mark):
    team.ask(quorum=2)
    first, second = slack.message(FIRST), slack.message(SECOND)
    assert mark in text_of(first)
    assert not buttons_of(slack.message(CHANNEL, f"/surfaces/{team.surface['id']}"))

    team.press(first, FIRST)
    assert team.votes() == {"first": "approved"}
    assert buttons_of(slack.message(SECOND, "Votes: first approved"))
    team.press(second, SECOND)

    assert user.ended(team.run)["status"] == "completed"
    for addressee in (FIRST, SECOND, CHANNEL):
        settled = slack.message(addressee, "is settled: approved")
        assert not buttons_of(settled)
        assert mark not in text_of(settled)
    assert not any(mark in str(c.form) for c in slack.calls if c.form.get("channel") == CHANNEL)
    events = admin.audit(team.run, type="surface:resolve")
    assert {(e["actor"], e["data"]["via"], e["data"]["slackMemberId"]) for e in events} == {
        ("first", "slack", FIRST),
        ("second", "slack", SECOND),
    }
    shown = json.dumps([admin.get(APP), admin.audit()])
    assert BOT_TOKEN not in shown
    assert SIGNING_SECRET not in shown


def test_a_forged_or_stale_press_approves_nothing(admin, slack, team):
    team.ask()
    message = slack.message(FIRST)
    slack.message(SECOND)
    press, rejection = slack.press(message, FIRST), slack.press(message, FIRST, "reject")

    assert slack.send_signed(team.url, press, secret="another") == 401
    assert slack.send_signed(team.url, press, age=400) == 401
    assert slack.send_signed(team.url, rejection, sent=press) == 401
    assert slack.send_signed(f"{team.url}-not", press) == 401
    for odd in (None, [], {"type": "block_actions"}, press | {"actions": []}):
        assert slack.send_signed(team.url, odd) == 200
    team.press(message, FIRST, team="T0ELSEWHERE")
    team.press(message, FIRST, value=team.surface["id"])
    team.press(message, FIRST, age=400)
    assert "too long" in slack.refusal(FIRST)
    team.press(message, FIRST, value=buttons_of(message)["approve"]["value"] + "0")
    assert "edited since" in slack.refusal(FIRST)
    for member in (OTHER, SECOND):
        team.press(message, member)
        assert "not linked" in slack.refusal(member)
    assert team.votes() == {}

    team.press(message, FIRST, "reject")
    team.press(message, FIRST)
    assert "Too late: it was rejected" in slack.refusal(FIRST)
    assert team.votes() == {"first": "rejected"}


def test_a_refused_press_cannot_be_replayed_once_the_member_may_answer(admin, slack, team):
    team.ask()
    press = slack.press(slack.message(FIRST), FIRST)
    admin.patch("/api/users/first", {"groups": []})
    slack.send_signed(team.url, press)
    assert "not yours to answer" in slack.refusal(FIRST)
    admin.patch("/api/users/first", {"groups": ["finance"]})

    assert slack.send_signed(team.url, press) == 200

    assert team.votes() == {}


def test_a_link_ends_with_the_address_or_the_user(admin, slack, team):
    team.ask()
    messages = {member: slack.message(member) for member in (FIRST, SECOND)}

    admin.patch("/api/users/second", {"email": "moved@example.com"})
    admin.delete("/api/users/first")

    assert admin.get(APP)["members"] == {}
    for member, message in messages.items():
        team.press(message, member)
        assert "not linked" in slack.refusal(member)
    assert team.votes() == {}


@pytest.mark.parametrize("role", ["user", "developer", "auditor"])
def test_only_an_administrator_decides_whom_a_member_stands_for(admin, team, role):
    other = admin.user("other", role)

    for id in ("other", "second"):
        other.patch(f"/api/users/{id}", {"email": "mine@example.com"}, expect=403)
    other.patch(APP, {"members": {"first": OTHER}}, expect=403)
    users = [{"id": "second", "roles": ["user"], "email": "mine@example.com"}]
    other.post("/api/apply", {"resources": {"users": users}}, expect=403)


def test_only_a_confirmed_address_in_the_workspace_links(admin, slack, team):
    def outcome():
        id = admin.post(f"{APP}/test", {"userId": "second"})["id"]
        while True:
            (delivery,) = (d for d in admin.items(f"{APP}/deliveries") if d["id"] == id)
            if delivery["status"] != "pending":
                return delivery["lastError"]

    for flaw in ({"is_email_confirmed": False}, {"team_id": "T0ELSEWHERE"}, {"deleted": True}):
        slack.member(SECOND, "second@example.com", **flaw)
        assert outcome() == "not_linked"
    assert slack.messages == []
    slack.member(SECOND, "second@example.com")
    assert outcome() is None
    assert slack.message(SECOND, "This is a test")
    admin.patch(APP, {"botToken": "xoxb-revoked"})
    assert outcome() == "invalid_auth"


def test_after_an_edit_the_old_buttons_lead_to_the_portal(slack, team):
    team.ask(quorum=2, allowEdit=True)
    old = slack.message(SECOND)

    team.first.approve(team.surface, editedArgs=team.arguments | {"amount": 77})
    team.press(old, SECOND)

    assert "edited since" in slack.refusal(SECOND)
    assert not buttons_of(slack.message(SECOND, "the arguments were edited"))
    new = slack.message(SECOND, '"amount": 77', number=1)
    assert 'Before the edit: {"amount":1,' in text_of(new)
    team.press(new, SECOND)
    slack.message(SECOND, "is settled: approved", number=1)


def test_arguments_are_shown_whole_as_text_or_get_no_buttons(slack, team):
    team.arguments["to"] = "<!channel> <https://evil.example|bank> :smile: *b*\u202e"
    team.ask()
    message = slack.message(FIRST)
    (holder,) = (part for part in parts_of(message) if "channel>" in str(part.get("text")))
    assert holder["type"] == "text"
    assert "<!channel> <https://evil.example|bank> :smile: *b*⟨U+202E⟩" in holder["text"]
    posts = [each.form for each in slack.calls if each.method == "chat.postMessage"]
    assert {(post["unfurl_links"], post["unfurl_media"]) for post in posts} == {("false", "false")}

    team.arguments["to"] = "x" * 3000
    team.ask()
    message = slack.message(FIRST, "too long to show here", number=1)
    assert not buttons_of(message)
    assert "xxx" not in text_of(message)


def test_a_channel_that_is_shown_the_arguments_has_buttons_for_approvers(admin, slack, team, mark):
    members = {"first": FIRST, "requester": OTHER}
    admin.patch(APP, {"showArgumentsInChannel": True, "members": members})
    team.ask()
    message = slack.message(CHANNEL, mark)
    slack.message(SECOND)

    team.press(message, OTHER)
    assert "not yours to answer" in slack.refusal(OTHER)
    team.press(message, SECOND)

    assert team.votes() == {"second": "approved"}


def test_socket_mode_reconnects_and_acknowledges_only_a_stored_vote(admin, slack, team):
    admin.patch(APP, {"appToken": APP_TOKEN, "signingSecret": None})
    team.ask(quorum=2)
    (socket,) = slack.until(lambda: list(slack.sockets))
    press = slack.press(slack.message(FIRST), FIRST)
    assert slack.send_signed(team.url, press) == 401

    slack.send_over(socket, press)
    assert team.votes() == {"first": "approved"}
    socket.send(json.dumps({"type": "disconnect", "reason": "refresh_requested"}))
    (socket,) = slack.until(lambda: [other for other in slack.sockets if other is not socket])
    slack.send_over(socket, slack.press(slack.message(SECOND), SECOND, "reject"))
    assert team.votes() == {"first": "approved", "second": "rejected"}

    admin.delete(APP)
    slack.until(lambda: not slack.sockets)


def test_a_rate_limit_is_waited_out(admin, slack, team):
    admin.patch(APP, {"channelId": None, "linkByEmail": False})
    slack.rate_limits["chat.postMessage"] = 2
    team.ask()

    slack.message(FIRST)

    limited, posted = slack.calls
    assert posted.at - limited.at >= 2


def test_a_message_that_slack_refuses_does_not_hold_up_the_next(slack, team, mark, monkeypatch):
    post = slack._chat_postmessage

    def refusing(form):
        if mark in form["blocks"]:
            raise Refused("invalid_blocks")
        return post(form)

    monkeypatch.setattr(slack, "_chat_postmessage", refusing)
    team.ask()
    team.arguments["to"] = "the next payee"
    team.ask()

    assert buttons_of(slack.message(FIRST, "the next payee"))


def test_erasure_blanks_the_messages(admin, user, slack, team):
    team.ask()
    for addressee in (FIRST, SECOND, CHANNEL):
        slack.message(addressee)
    team.first.approve(team.surface)
    user.ended(team.run)

    admin.delete("/api/users/requester/content")

    for addressee in (FIRST, SECOND, CHANNEL):
        assert "requester" not in text_of(slack.message(addressee, "was erased"))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"botToken": "xoxp-of-a-person"}, "xoxb-"),
        ({"signingSecret": None}, "a way back"),
        ({"members": {"nobody": FIRST}}, "no user 'nobody'"),
        ({"members": {"admin": FIRST, "other": FIRST}}, "several users"),
        ({"members": {"admin": "@admin"}}, "members"),
        ({"showArgumentsInChannel": True}, "channelId"),
    ],
)
def test_an_app_that_cannot_work_is_refused(admin, slack, fields, cause):
    app = {"name": "acme", "workspaceId": WORKSPACE, "apiUrl": slack.api_url}
    secrets = {"botToken": BOT_TOKEN, "signingSecret": SIGNING_SECRET}

    assert cause in admin.post("/api/slack-apps", app | secrets | fields, expect=422)["detail"]


def test_the_manuals_configuration_connects(admin, slack):
    manifest, file = examples("docs/how-to/slack.md", "yaml")
    file = file.replace("${SLACK_BOT_TOKEN}", BOT_TOKEN).replace("${SLACK_APP_TOKEN}", APP_TOKEN)
    resources = YAML(typ="safe").load(file)
    resources["slackApps"][0]["apiUrl"] = slack.api_url

    admin.post("/api/apply", {"resources": resources})

    slack.until(lambda: slack.sockets)
    assert YAML(typ="safe").load(manifest)["settings"]["socket_mode_enabled"]
    admin.delete(APP)
