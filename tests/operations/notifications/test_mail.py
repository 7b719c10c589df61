"""E-mail to approvers, as their mail server sees it."""

import json
import re
from datetime import timedelta

import pytest
from ruamel.yaml import YAML

from orchestrator_cli.embedded import Postgres
from tests.operations.retention.conftest import Tables, until
from tests.support.agents import call, echo_results
from tests.support.deployment import Deployment
from tests.support.smtp_server import PASSWORD, SENDER, smtp_server
from tests.test_docs import examples

PATH = "/api/mail-servers/mail"
WAITS = "A tool call's approval waits for your answer"
REMINDS = "Reminder: A tool call's approval still waits for your answer"


@pytest.fixture
def smtp(tmp_path):
    with smtp_server(tmp_path) as mailboxes:
        yield mailboxes


@pytest.fixture
def mail(admin, smtp):
    admin.post("/api/mail-servers", smtp.settings)
    yield smtp
    admin.delete(PATH)


@pytest.fixture
def tables(serve):
    return Tables(Postgres(serve.data_dir).url_while_another_runs_it())


def person(admin, id, *roles, groups=("finance",)):
    caller = admin.user(id, *roles, groups=groups)
    admin.patch(f"/api/users/{id}", {"email": f"{id}@example.com"})
    return caller


def require_approval(admin, agents, arguments, calls=1, **rules):
    pay = [event for n in range(calls) for event in call("pay", arguments, id=f"call-{n}")]
    agent = agents.add(lambda body: pay if len(body["messages"]) == 1 else echo_results)
    admin.post("/api/agents", {"name": "agent", "agUiUrl": agent.url})
    admin.tool("pay")
    body = {"name": "finance", "approvers": {"groups": ["finance"]}, **rules}
    admin.post("/api/approval-policies", body)
    admin.grant("pay", approvalPolicy="finance")


@pytest.fixture
def paying(admin, agents, mark):
    return lambda **rules: require_approval(admin, agents, {"amount": 1, "to": mark}, **rules)


def pass_time(tables, admin, **time):
    """Moves the tenant's stored times back, which is the same as moving the clock on."""
    tables.rows(
        """with surface as (
            update surfaces set created_at = created_at - $2::interval, expires_at = expires_at - $2
            where tenant_id = $1 returning id
        ), delivery as (
            update webhook_deliveries set last_attempt_at = last_attempt_at - $2
            where tenant_id = $1
        ) update planned_messages set due_at = due_at - $2
        where surface_id in (select id from surface)""",
        admin.get("/api/me")["tenantId"],
        timedelta(**time),
    )


def planned(tables, admin):
    """What is still to be sent, once the planner has read every event and deliveries have ended."""
    tenant = admin.get("/api/me")["tenantId"]
    busy = """select 1 from audit_events e left join audit_chain c on c.event_id = e.id
        join mail_servers m on m.tenant_id = e.tenant_id
        where e.tenant_id = $1 and coalesce(c.position > m.position, true)
        union all select 1 from webhook_deliveries where tenant_id = $1 and status = 'pending'
        union all select 1 from planned_messages p join surfaces s on s.id = p.surface_id
        where s.tenant_id = $1 and due_at <= now()"""
    until(lambda: not tables.rows(busy, tenant))
    later = """select recipient, reason from planned_messages p join surfaces s on s.id = surface_id
        where s.tenant_id = $1 and due_at is not null"""
    return tables.rows(later, tenant)


def log_of(admin, count):
    def ended():
        log = admin.items(f"{PATH}/deliveries")
        return sum(entry["status"] != "pending" for entry in log) >= count and log

    return until(ended)


def test_those_who_may_answer_are_told_and_the_mail_reveals_and_approves_nothing(
    admin, mail, paying, tables, mark, serve
):
    paying(approvers={"groups": ["finance"], "users": ["named"]})
    requester, ada = person(admin, "requester"), person(admin, "ada")
    person(admin, "named", groups=[]), person(admin, "outsider", groups=[])
    admin.user("no-address", groups=["finance"])

    (surface,) = requester.pending(requester.run(f"Please {mark}"))

    got, other = mail.next("ada"), mail.next("named")
    assert planned(tables, admin) == [("", "reminder")]
    assert mail.unread() == {}
    assert (got["Subject"], got["To"], other["To"]) == (
        WAITS,
        "ada@example.com",
        "named@example.com",
    )
    assert (got["From"].addresses[0].addr_spec, got.get_content_type()) == (SENDER, "text/plain")
    text = got.get_content()
    assert "Tool: pay" in text
    assert "Requested by: requester" in text
    (link,) = re.findall(r"http\S+", text)
    assert link.endswith(f"/surfaces/{surface['id']}")
    admin.http.get(link)
    assert ada.get(f"/api/surfaces/{surface['id']}")["status"] == "pending"
    log = log_of(admin, 2)
    assert {e["event"]["data"]["recipient"] for e in log} == {"user:ada", "user:named"}
    assert got["Message-ID"] in {f"<{entry['id']}@example.com>" for entry in log}
    assert mark not in text + str(got.items()) + json.dumps(log)
    assert PASSWORD not in json.dumps([admin.get(PATH), admin.audit()]) + serve.log()
    assert tables.holding(PASSWORD) == set()


def test_by_default_administrators_and_the_runs_owner_are_told(admin, mail, add_agent, tables):
    add_agent(call("pay", {"amount": 1, "to": "x"}))
    admin.tool("pay")
    admin.grant("pay", requireApproval=True)
    person(admin, "boss", "admin"), person(admin, "outsider")

    person(admin, "requester").run()

    planned(tables, admin)
    assert mail.unread() == {"boss": 1, "requester": 1}


def test_reminders_go_to_those_who_have_not_voted_until_it_settles(
    admin, user, mail, paying, tables
):
    paying(quorum=2)
    ada, bo = person(admin, "ada"), person(admin, "bo")
    person(admin, "leaver"), person(admin, "joiner", groups=[])
    (surface,) = user.pending(user.run())
    assert {mail.next(name)["Subject"] for name in ("ada", "bo", "leaver")} == {WAITS}
    ada.approve(surface)
    admin.patch("/api/users/leaver", {"groups": []})
    admin.patch("/api/users/joiner", {"groups": ["finance"]})
    planned(tables, admin)

    pass_time(tables, admin, days=5, hours=23)
    assert (planned(tables, admin), mail.unread()) == ([("", "reminder")], {})
    pass_time(tables, admin, hours=1)
    assert {mail.next(name)["Subject"] for name in ("bo", "joiner")} == {REMINDS}
    assert (planned(tables, admin), mail.unread()) == ([("", "reminder")], {})

    bo.approve(surface)
    assert (planned(tables, admin), mail.unread()) == ([], {})


def test_an_escalation_tells_only_its_new_approvers(admin, user, mail, paying, tables):
    paying(quorum=2, escalation=[{"afterSeconds": 3600, "approvers": {"users": ["director"]}}])
    ada, _ = person(admin, "ada"), person(admin, "bo")
    person(admin, "director", groups=[])
    (surface,) = user.pending(user.run())
    planned(tables, admin)
    assert mail.unread() == {"ada": 1, "bo": 1}

    pass_time(tables, admin, hours=1)
    ada.approve(surface)  # An answer makes the server look at the deadlines.

    assert mail.next("director")["Subject"] == "A tool call's approval has been escalated to you"
    planned(tables, admin)
    assert mail.unread() == {"ada": 1, "bo": 1}


def test_a_burst_is_two_mails_and_what_has_settled_meanwhile_is_left_out(
    admin, user, mail, paying, tables
):
    admin.patch(PATH, {"digestSeconds": 3600})
    paying(calls=50)
    ada = person(admin, "ada")

    runs = [user.run() for _ in range(4)]
    until(lambda: len(admin.audit(type="surface:emit")) == 200)
    planned(tables, admin)
    (first,) = log_of(admin, 1)
    assert mail.unread() == {"ada": 1}
    ada.answer(user.pending(runs[-1])[-1], confirmed=False)
    pass_time(tables, admin, hours=1)

    _, digest = mail.next("ada"), mail.next("ada")
    left = 199 - len(first["event"]["data"]["messages"])
    assert digest["Subject"] == f"{left} requests wait for your answer"
    assert digest.get_content().count("/surfaces/") == 20
    assert f"And {left - 20} more" in digest.get_content()
    assert (set(planned(tables, admin)), mail.unread()) == ({("", "reminder")}, {})


def test_a_pause_ends_early_for_a_request_that_would_expire_in_it(
    admin, user, mail, paying, tables
):
    admin.patch(PATH, {"digestSeconds": 3600, "remindBeforeSeconds": []})
    paying()
    person(admin, "ada")
    user.run()
    mail.next("ada")
    user.run()
    admin.patch("/api/approval-policies/finance", {"expiresInSeconds": 1200})
    (urgent,) = user.pending(user.run())
    assert (planned(tables, admin), mail.unread()) == ([("user:ada", "opened")] * 2, {})

    pass_time(tables, admin, minutes=15)

    digest = mail.next("ada")
    assert digest["Subject"] == "2 requests wait for your answer"
    assert urgent["id"] in digest.get_content()


def test_refusals_are_told_apart_for_each_recipient(admin, user, mail, paying):
    paying()
    for name in ("busy", "unknown", "greylisted", "filtered", "fine"):
        person(admin, name)
    mail.refuse_recipient.update(busy=["450 Busy"], unknown=["550 No such user"])
    mail.refuse_data.update(greylisted=["451 Later"], filtered=["554 Spam"])

    user.run()

    fields = ("status", "attempts", "lastStatusCode", "lastError")
    log = {e["event"]["data"]["recipient"]: tuple(map(e.get, fields)) for e in log_of(admin, 5)}
    assert log == {
        "user:busy": ("delivered", 2, 250, None),
        "user:unknown": ("failed", 1, 550, "recipient_refused"),
        "user:greylisted": ("delivered", 2, 250, None),
        "user:filtered": ("failed", 1, 554, "message_refused"),
        "user:fine": ("delivered", 1, 250, None),
    }
    assert mail.next("greylisted")["Message-ID"] in [m["Message-ID"] for m in mail.refused_mails]


@pytest.mark.parametrize("change", ["settled", "ineligible"])
def test_a_retry_checks_again_that_the_mail_is_wanted(admin, user, mail, paying, change):
    paying()
    ada = person(admin, "ada")
    mail.refuse_recipient["ada"] = ["450 Busy"] * 100
    (surface,) = user.pending(user.run())
    until(lambda: len(mail.refuse_recipient["ada"]) < 100)

    if change == "settled":
        ada.approve(surface)
    else:
        admin.patch("/api/users/ada", {"groups": []})

    assert [entry["status"] for entry in log_of(admin, 1)] == ["skipped"]


def test_the_manuals_file_applies_and_a_test_mail_arrives(admin, smtp):
    (text,) = examples("docs/how-to/email.md", "yaml")
    resources = YAML().load(text)
    admin.post("/api/apply", {"resources": resources})
    admin.patch(PATH, smtp.settings)

    refused = admin.post(f"{PATH}/test", expect=422)
    admin.post(f"{PATH}/test", {"userId": "ada"}, expect=202)

    assert (refused["code"], "`email`" in refused["detail"]) == ("user_unreachable", True)
    assert smtp.next("ada")["Subject"] == "A test from Agentic Orchestrator"
    admin.patch(PATH, {"password": "wrong"})
    admin.post(f"{PATH}/test", {"userId": "ada"})
    last, first = log_of(admin, 2)
    assert (first["status"], last["status"]) == ("delivered", "failed")
    assert (last["lastStatusCode"], last["lastError"]) == (535, "authentication_failed")


def test_a_mistake_is_named(admin, mail):
    for fields, named in [
        ({"security": "none"}, "unencrypted"),
        ({"host": "smtp://localhost:25"}, "`host`"),
        ({"username": None}, "`username`"),
        ({"sender": "a@example.com\r\nBcc: b@example.com"}, "sender"),
        ({"caCertificate": "nonsense é"}, "PEM"),
        ({"caCertificate": ""}, "PEM"),
        ({"remindBeforeSeconds": [0]}, "remindBeforeSeconds"),
    ]:
        assert named in admin.patch(PATH, fields, expect=422)["detail"]
    second = admin.post("/api/mail-servers", mail.settings | {"name": "second"}, expect=422)
    assert "one mail server" in second["detail"]
    admin.patch("/api/users/admin", {"email": "a@example.com, b@example.com"}, expect=422)


def test_a_reminder_that_falls_due_while_no_worker_runs_is_sent(tmp_path, smtp, agents, tools):
    with Deployment(tmp_path / "servers") as deployment:
        deployment.migrate()
        admin = deployment.operator(deployment.start("api"))
        worker, tables = deployment.start("worker"), Tables(deployment.servers.database_url)
        admin.post("/api/mcp-servers", {"name": "tools", "url": tools.url})
        admin.post("/api/mail-servers", smtp.settings)
        require_approval(admin, agents, {"amount": 1, "to": "x"})
        person(admin, "ada")
        admin.run()
        planned(tables, admin)

        worker.kill()
        pass_time(tables, admin, days=6, hours=23, minutes=30)
        deployment.start("worker")

        assert [smtp.next("ada")["Subject"] for _ in range(2)] == [WAITS, REMINDS]
        assert (planned(tables, admin), smtp.unread()) == ([], {})
