"""Calls race for the room under a limit, across sessions, agents and workers, through a crash."""

from concurrent.futures import ThreadPoolExecutor
from random import Random

from tests.support.deployment import Deployment
from tests.support.totals import PAID, ask, obey, over, pay, recorded

LIMIT, CUSTOMERS, RUNS = 500, 3, 6
AGENTS = ("agent", "other")


def test_the_limit_always_holds(tmp_path, agents, tools, mark):
    with Deployment(tmp_path) as deployment:
        api, workers = deployment.start("api"), [deployment.start("worker") for _ in range(2)]
        admin = deployment.operator(api)
        admin.post("/api/mcp-servers", {"name": "tools", "url": tools.url})
        admin.tool("pay")
        for name in AGENTS:
            admin.post("/api/agents", {"name": name, "agUiUrl": agents.add(obey).url})
            admin.grant("pay", name)
        admin.post("/api/totals", PAID)
        admin.policy(over(LIMIT))

        for seed, crashes in enumerate([False, False, False, True]):
            random = Random(seed)
            customers = [f"{mark}-{seed}-{number}" for number in range(CUSTOMERS)]
            with ThreadPoolExecutor(RUNS) as pool:
                plans = [_plan(random, customers) for _ in range(RUNS)]
                runs = list(pool.map(lambda it: ask(admin, *it[1], agent=it[0], wait=0), plans))
            if crashes:
                while not any(_paid(tools, customer) for customer in customers):
                    admin.get(f"/api/runs/{runs[0]['id']}")
                for worker in workers:
                    worker.kill()
                workers[0].start()
            for run in runs:
                while admin.wait(run)["status"] != "completed":
                    for unknown in admin.pending(run):
                        admin.answer(unknown, selected=[random.choice(["succeeded", "failed"])])

            for customer in customers:
                total = recorded(admin, customer)
                assert _paid(tools, customer) <= total <= LIMIT, f"seed {seed}"
                assert total > 0
                assert crashes or total == _paid(tools, customer)


def _plan(random, customers):
    """Every run asks for more than its share, under some spelling of each customer."""
    spellings = [random.choice([each, each.upper(), f" {each} "]) for each in customers]
    payments = [pay(random.randint(150, LIMIT), to) for to in spellings]
    return random.choice(AGENTS), random.sample(payments, len(payments))


def _paid(tools, customer):
    sent = (call["arguments"] for call in tools.calls("pay"))
    return sum(each["amount"] for each in sent if each.get("to", "").strip().lower() == customer)
