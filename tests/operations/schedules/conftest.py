import pytest

from tests.operations.retention.conftest import tables, until

__all__ = ["tables"]


@pytest.fixture(autouse=True)
def no_schedule_outlives_its_test(request):
    admin = request.getfixturevalue("admin") if "admin" in request.fixturenames else None
    yield
    for each in admin.items("/api/schedules") if admin else []:
        admin.delete(f"/api/schedules/{each['id']}")


def schedule(person, expect=None, **fields):
    timing = {} if {"cron", "everySeconds"} & fields.keys() else {"cron": "@yearly"}
    body = {"name": "report", "agentId": "agent", "input": "Report", **timing, **fields}
    return person.post("/api/schedules", body, expect=expect)


def shown(person):
    return person.get("/api/schedules/report")


def runs(person, at_least=0):
    """The schedule's runs, oldest first."""

    def found():
        items = person.items("/api/runs", scheduleId="report")
        return len(items) >= at_least and [items[::-1]]

    return until(found)[0]


def next_skip(person):
    """Waits until another time has been skipped."""
    last = shown(person)["lastSkip"]
    return until(lambda: (skip := shown(person)["lastSkip"]) != last and skip)
