import asyncio
import json

from sqlalchemy import event, text
from starlette.responses import Response

from orchestrator.engine.memory import window
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Database
from tests.governance.budgets.test_budgets import database_url
from tests.support.agents import calls, say


def calls_twice_and_answers(body):
    """Five messages a run, and always under the same id."""
    if body["messages"][-1]["role"] == "user":
        return calls(("nothing", {}), ("nothing", {}))
    return say("Done", id="reply")


def outline(request):
    return [m["content"] if m["role"] == "user" else m["role"] for m in request["messages"]]


def test_the_window_keeps_calls_with_their_results_and_begins_with_a_person(
    admin, user, add_agent, configure
):
    agent = add_agent(calls_twice_and_answers)
    configure(windowMessages=1000)
    own = configure(agentId="agent", windowMessages=0)
    round = ["assistant", "tool", "tool"]
    user.run("0", sessionId="s")

    for number, (size, earlier) in enumerate(
        [
            (0, []),
            (1, []),
            (3, ["2", "assistant"]),
            (4, ["3", "assistant"]),
            (5, ["4", *round, "assistant"]),
            (7, ["4", "assistant", "5", *round, "assistant"]),
        ],
        1,
    ):
        admin.patch(f"/api/memory-settings/{own['id']}", {"windowMessages": size})
        run = user.run(str(number), sessionId="s")
        first, second = map(outline, agent.requests[-2:])
        assert first == [*earlier, str(number)], size
        assert second == [*first, *round], size

    assert len({message["id"] for message in user.messages(run)}) == 35
    admin.delete(f"/api/memory-settings/{own['id']}")
    user.run("7", sessionId="s")
    assert len(agent.requests[-2]["messages"]) == 36


def test_an_agent_still_knows_its_messages_by_its_own_ids(user, add_agent, configure):
    agent = add_agent(lambda body: say("Done", id=f"to {body['messages'][-1]['content']}"))
    configure(windowMessages=2)

    for said in "abcd":
        user.run(said, sessionId="s")

    assert agent.requests[-1]["messages"][1]["id"] == "to c"


def test_what_leaves_the_window_is_summarised_once_a_run_and_charged(
    admin, user, add_agent, configure, model
):
    agent = add_agent(calls_twice_and_answers)
    admin.post("/api/credentials", {"key": "OPENAI_API_KEY", "value": "sk-for-summaries"})
    configure(windowMessages=5, summaryModel=model.spec())

    def summary_for(said, reply):
        model.reply = reply
        run = user.run(said, sessionId="s")
        assert run["status"] == "completed"
        first, second = (request["messages"][0] for request in agent.requests[-2:])
        assert first == second
        return first["content"].rpartition("\n")[2], run["usage"]["totalTokens"]

    def last_prompt():
        prompt = json.loads(model.requests[-1][1]["messages"][-1]["content"])
        said = [message["text"] for message in prompt["messages"] if message["role"] == "user"]
        return prompt["summarySoFar"], said

    assert [summary_for(said, "Unused") for said in "ab"] == [("a", 0), ("a", 0)]
    assert summary_for("c", "About a") == ("About a", 15)
    assert last_prompt() == (None, ["a"])
    assert summary_for("d", Response(status_code=500)) == ("About a", 0)
    assert summary_for("e", "About a to c") == ("About a to c", 15)
    assert last_prompt() == ("About a", ["b", "c"])
    assert [h["authorization"] for h, _ in model.requests] == ["Bearer sk-for-summaries"] * 3


def test_the_rows_that_are_read_do_not_grow_with_the_session(serve, user, add_agent):
    add_agent(say("Done"))
    run_id = user.run()["id"]
    lengthen = text(
        "insert into messages (run_id, id, tenant_id, session_id, run_number, segment, part,"
        " position, message) select run_id, n::text, tenant_id, session_id, 0, n, 0, 0, message"
        " from messages, generate_series(1, 20000) n where run_id = :id and segment = 0"
    )

    def rows_in(plan):
        own = plan["Actual Rows"] + plan.get("Rows Removed by Filter", 0)
        return max([own, *map(rows_in, plan.get("Plans", []))])

    async def most_rows_in_any_step():
        database, asked = Database(database_url(serve)), []
        async with database.transaction() as tx:
            await tx.execute(lengthen, {"id": run_id})
            await tx.execute(text("analyze messages"))
            run, connection = await tx.get_one(Run, run_id), await tx.connection()
            event.listen(
                connection.sync_connection, "before_cursor_execute", lambda *a: asked.append(a[2:4])
            )
            messages, _ = await window.read(tx, run, 20)
            plans = [
                await connection.exec_driver_sql(f"explain (analyze, format json) {sql}", values)
                for sql, values in list(asked)
            ]
            most = max(rows_in(plan.scalar()[0]["Plan"]) for plan in plans)
            await tx.rollback()
        await database.engine.dispose()
        return len(messages), most

    assert asyncio.run(most_rows_in_any_step()) == (21, 21)
