"""Searching surfaces, answering several at once, and the history of a person's answers."""

import pytest

from agentic_sdk import PlatformClient
from orchestrator.domain import search
from tests.cli.shell import Shell
from tests.support.stack import submission
from tests.support.waiting_calls import add_asking_agent, finance_team, wait_for_approvals


@pytest.fixture
def finance(admin):
    return finance_team(admin, allowEdit=True, allowStanding=True)


@pytest.fixture
def waiting(admin, user, finance, add_agent):
    return lambda *asked: wait_for_approvals(admin, user, add_agent, *asked)


def found(person, path="/api/surfaces", **params):
    return [item.get("entry", item)["id"] for item in person.items(path, **params)]


def answer_all(person, ids, expect=None, **context):
    return person.post(
        "/api/surfaces/resolve", {"ids": ids, **submission(**context)}, expect=expect
    )


def test_a_text_has_the_keys_of_every_part_of_its_words():
    text, keys = search.searchable(
        "acme", ["Straße", {"To": ["a\0b", 12.5, None, "\ud800\uff21BC"]}]
    )
    assert text == "strasse to a b 12.5 \ufffdabc"
    assert set(search.trigrams("acme", search.words_of("TRASS 2.5"))) < set(keys)
    assert set(search.trigrams("other", ["strasse"])).isdisjoint(keys)
    assert search.searchable("acme", "x" * 40_000)[1] == [search.unindexed_key("acme")]


def test_search_finds_text_as_text_and_only_for_those_who_may_see_it(
    operator, admin, user, finance, waiting
):
    paid, echoed, long = waiting(
        ("pay", {"amount": 947119, "to": "Zoë.Müller@Example.com"}),
        ("echo", {"text": 'a 100% "sure"\0 thing\nin C:\\temp 東京'}),
        ("echo", {"text": " ".join(map(str, range(10_000, 20_000))) + " Haystack"}),
    )
    for q, expected in {
        "PAY": [paid],
        "47119": [paid],
        "ZOË.MÜLL": [paid],
        "example.com pay": [paid],
        "example.com echo": [],
        "Requester": [paid, echoed, long],
        "%": [echoed],
        '"sure"': [echoed],
        "c:\\temp": [echoed],
        "東京": [echoed],
        "haystack": [long],
        "p_y": [],
        "p.*": [],
        "'; --": [],
        " ": [paid, echoed, long],
    }.items():
        for path in ("/api/surfaces", "/api/inbox"):
            assert sorted(found(finance[0], path, q=q, limit=2)) == sorted(expected), (path, q)
    assert found(admin.user("stranger"), q="pay") == found(operator.tenant(), q="pay") == []
    assert "q" in admin.get("/api/surfaces", q="x" * 1001, expect=422)["detail"]

    for filters, expected in (
        ({"tool": "pay"}, [paid]),
        ({"tool": "pay", "agentId": "agent", "requestedBy": "requester"}, [paid]),
        ({"tool": "pay", "newerThanSeconds": 3600, "kind": "tool_approval"}, [paid]),
        ({"agentId": "another"}, []),
        ({"requestedBy": "first"}, []),
        ({"olderThanSeconds": 3600}, []),
        ({"newerThanSeconds": 0}, []),
        ({"mine": True}, []),
    ):
        assert found(admin, **filters) == expected, filters
    assert found(finance[0], mine=True, q="pay") == [paid]
    assert finance[0].get("/api/inbox/count", upTo=2) == {"count": 2}


def test_search_follows_an_edit_and_an_erasure(admin, user, finance, add_agent):
    add_asking_agent(admin, add_agent, ("pay", {"amount": 5, "to": "mistaken"}))
    (surface,) = user.pending(run := user.run("A private remark"))
    assert found(finance[0], q="remark") == []
    finance[0].approve(surface, editedArgs={"amount": 5, "to": "corrected"})
    user.ended(run)
    assert (found(admin, q="mistaken"), found(admin, q="corrected")) == ([], [surface["id"]])

    admin.delete("/api/users/requester/content")

    assert found(admin, q="corrected") == found(finance[0], "/api/inbox/history") == []


def test_each_of_several_answers_is_checked_as_one_is(admin, user, finance, waiting, tools, mark):
    ids = waiting(*(("pay", {"amount": n, "to": mark}) for n in (1, 2, 2**53 + 1)))
    first, second = finance
    for context, code in (
        ({"editedArgs": {"amount": 9}}, "edit_not_allowed"),
        ({"edited_args": {"amount": 9}}, "edit_not_allowed"),
        ({"standing": True}, "standing_not_allowed"),
    ):
        assert answer_all(first, ids, 422, confirmed=True, **context)["code"] == code
    for wrong in ([], ids[:1] * 501, ["a\0"]):
        answer_all(first, wrong, 422, confirmed=True)
    for person, context, status in ((user, True, 403), (admin, True, 403), (first, "yes", 422)):
        results = answer_all(person, ids, confirmed=context)["items"]
        assert [result["status"] for result in results] == [status] * 3
    shown = first.get("/api/inbox/selection", id=ids[2:])["items"]
    assert [each["arguments"][0]["value"] for each in shown] == ["9007199254740993"]
    assert user.get("/api/inbox/selection", id=ids)["items"] == []
    second.answer({"id": ids[2]}, confirmed=False)

    asked = [ids[2], "unknown", ids[0], ids[0], ids[1]]
    results = answer_all(first, asked, confirmed=True, reason="Checked")["items"]

    assert [(r["id"], r["status"], r["decision"]) for r in results] == [
        (ids[2], 409, None),
        ("unknown", 404, None),
        *((id, 200, "approved") for id in asked[2:]),
    ]
    user.ended({"id": user.get(f"/api/surfaces/{ids[0]}")["runId"]})
    assert sorted(each["arguments"]["amount"] for each in tools.calls(to=mark)) == [1, 2]
    assert len(admin.audit(type="surface:resolve")) == 3
    history = first.items("/api/inbox/history", limit=1)
    assert [(each["entry"]["id"], each["vote"], each["reason"]) for each in history] == [
        (id, "approved", "Checked") for id in (ids[1], ids[0])
    ]
    assert found(second, "/api/inbox/history", q=mark) == [ids[2]]
    assert found(second, "/api/inbox/history", tool="echo") == []


def test_what_follows_a_surface_does_not_depend_on_its_being_answered(admin, finance, waiting):
    waiting(*(("pay", {"amount": n}) for n in range(3)))
    _, middle, last = found(approver := finance[0], "/api/inbox")
    approver.approve({"id": middle})
    assert found(approver, "/api/inbox", after=middle) == [last]
    admin.user("stranger").get("/api/inbox", after=middle, expect=404)
    for cursor in ("MQ", "OTIyMzM3MjAzNjg1NDc3NTgwNw.MQ"):
        approver.get("/api/inbox/history", cursor=cursor, expect=422)


async def test_the_sdk_searches_and_answers_several(finance, waiting):
    ids = waiting(("pay", {"amount": 1}), ("echo", {"text": "Hello"}))
    async with PlatformClient(finance[0].url, token=finance[0].token) as client:
        (surface,) = await client.list_surfaces(q="hello", mine=True, requested_by="requester")
        assert surface["id"] == ids[1]
        results = await client.answer_many(ids, {"confirmed": False})
        assert [result["decision"] for result in results] == ["rejected"] * 2
        assert len(await client.list_my_answers(tool="pay")) == 1


def test_the_command_line_shows_several_before_it_answers_them(finance, waiting):
    ids = waiting(*(("pay", {"amount": n}) for n in (11, 22, 33)))
    shell = Shell.of(finance[0])
    listed = shell.json("surfaces", "list", "--mine", "-q", "22", "--newer-than", "1h")
    assert [surface["id"] for surface in listed] == [ids[1]]
    assert "--yes" in shell("surfaces", "approve", *ids, expect=1)
    with shell.start("surfaces", "approve", *ids[:2]) as screen:
        screen.until(r'(?s)"amount":11.*"amount":22.*Approve these 2\?')
        screen.type("y")
        assert f"{ids[1]}: approved" in screen.ends()
    assert "Too late" in shell("surfaces", "reject", *ids[1:], "--yes", expect=1)
    assert [line.split()[3] for line in shell("surfaces", "history").splitlines()[1:]] == [
        "rejected",
        "approved",
        "approved",
    ]
