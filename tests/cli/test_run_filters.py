from tests.support.agents import say


def test_runs_are_listed_by_text_and_date(shell, admin, add_agent):
    add_agent(say("Done"))
    first, second = admin.run("Refund A-17"), admin.run("Refund B-2")

    def listed(*options):
        return [run["id"] for run in shell.json("runs", "list", *options)]

    assert listed("--search", "a-17", "--from", "2020-01-01") == [first["id"]]
    assert listed("--search", "refund", "--from", second["createdAt"]) == [second["id"]]
    assert listed("--to", "2020-01-01") == []
