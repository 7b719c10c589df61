"""Opening and searching the inbox, with few and with many requests waiting.

Two real requests are copied in SQL, and each copy gets arguments of its own.
"""

import json
import time
from datetime import timedelta
from functools import partial
from random import Random

import asyncpg

from benchmarks import figures, turns
from benchmarks.contenders.ours import Ours, ours
from benchmarks.stack import Installation, Stack
from orchestrator.domain.search import searchable

FEW, MANY = 500, 5000
_WORDS = {"a common word": "refund", "a rare word": "quokka", "no match": "zeppelin"}
_CAUSES = ("arrived late", "was damaged in transit", "had the wrong size", "was charged twice")
_APPROVERS = {"finance": "a group's approver", "legal": "an approver who is asked nothing"}
_ADMINISTRATOR = "an administrator"

Viewer = tuple[Ours, str]
"""A server, and the token to ask it with."""


async def measure(stack: Stack, rounds: int) -> None:
    async with (
        stack.orchestrator("few") as short,
        stack.orchestrator("many") as long,
        ours(short, stack.peer_url) as few,
        ours(long, stack.peer_url) as many,
    ):
        sizes = {
            f"{FEW:,} waiting": (few, await _fill(short, few, FEW)),
            f"{MANY:,} waiting": (many, await _fill(long, many, MANY)),
        }
        for who in (_ADMINISTRATOR, *_APPROVERS.values()):
            viewers = {name: (serve, tokens[who]) for name, (serve, tokens) in sizes.items()}
            for what, path in _requests(sees_all=who == _ADMINISTRATOR).items():
                title, once = f"As {who}: {what}, ms", partial(_get, path)
                medians = await turns.alternate(title, viewers, once, rounds, turns.WARM_UP, 0)
                less, more = medians.values()
                figures.verdict(f"times the time with {FEW}", more / less, at_most=2)


def _requests(*, sees_all: bool) -> dict[str, str]:
    """The Portal's requests, and the search that the SDK and the command line make."""
    lists = {"For me": "/api/inbox?limit=50&everyones=false"}
    if sees_all:
        lists["All waiting"] = "/api/inbox?limit=50&everyones=true"
    paths = {"who is signed in": "/api/me", "the count": "/api/inbox/count?upTo=1000", **lists}
    paths["the exact count, which the Portal does not ask for"] = "/api/inbox/count"
    for name, path in {**lists, "/api/surfaces": "/api/surfaces?limit=50"}.items():
        paths |= {f"{name}, {kind}": f"{path}&q={word}" for kind, word in _WORDS.items()}
    return paths


async def _fill(it: Installation, serve: Ours, count: int) -> dict[str, str]:
    """Asks the group about four in five, and administrators about the rest. Returns tokens."""
    tokens = {_ADMINISTRATOR: it.token}
    for group, who in _APPROVERS.items():
        user = {"id": group, "roles": ["user"], "groups": [group]}
        tokens[who] = (await serve.request("/api/users", user))["token"]
    policy = {"name": "finance", "approvers": {"groups": ["finance"]}}
    await serve.request("/api/approval-policies", policy)
    cedar = '@approval("finance") forbid (principal, action == Action::"write", resource);'
    await serve.request("/api/policies", {"name": "ask-finance", "cedar": cedar})
    for tool in ("guarded", "write"):
        await serve.until_approval(f"{tool} 1")
    async with it.database() as database:
        await _copy(database, count - 2)
        await database.execute("vacuum analyze")
    for who, expected in ((_ADMINISTRATOR, count // 5), (_APPROVERS["finance"], count * 4 // 5)):
        headers = {"Authorization": f"Bearer {tokens[who]}"}
        counted = (await serve.http.get("/api/inbox/count", headers=headers)).json()["count"]
        assert abs(counted - expected) <= 1, (who, counted)
    return tokens


async def _copy(database: asyncpg.Connection, copies: int) -> None:
    for_admins, for_group = await database.fetch("select * from surfaces order by seq")
    columns = [name for name, _ in for_admins.items() if name != "seq"]
    random, rows = Random(1), []
    for number in range(copies):
        row = dict(for_group if number % 5 else for_admins)
        is_rare = number >= copies - 5  # last in the list's order, where a scan finds it last
        arguments = {
            "order": f"ORD-{random.randrange(10**7)}",
            "to": f"{random.randbytes(5).hex()}@example.com",
            "amount": random.randrange(100_000) / 100,
            "text": f"Refund, as the {'quokka' if is_rare else 'parcel'} {random.choice(_CAUSES)}.",
        }
        row["id"] = f"{row['id']}-{number}"
        row["card"] = json.dumps(json.loads(row["card"]) | {"arguments": arguments})
        row["expires_at"] += timedelta(seconds=number)
        row["search_text"], row["search_keys"] = searchable(
            row["tenant_id"], [row["user_id"], row["tool_name"], arguments]
        )
        rows.append([row[name] for name in columns])
    await database.copy_records_to_table("surfaces", records=rows, columns=columns)


async def _get(path: str, viewer: Viewer) -> float:
    serve, token = viewer
    started = time.perf_counter()
    response = await serve.http.get(path, headers={"Authorization": f"Bearer {token}"})
    assert response.is_success, response.text
    return (time.perf_counter() - started) * 1000
