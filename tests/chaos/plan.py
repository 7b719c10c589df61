"""What the runs will do and which faults will strike. All of it follows from the seed."""

from dataclasses import dataclass
from random import Random

APPROVERS = ("first", "second")
FREE_UP_TO, DENIED_ABOVE, TOTAL_LIMIT = 100, 1000, 100
AMOUNTS = {"free": 50, "limited": 50, "approved": 500, "edited": 600, "rejected": 700}
AMOUNTS |= {"denied": 5000}
EDITED_AMOUNT = 300
RUNS_TO_AN_ACCOUNT = 16
FAULTS = (
    "worker",
    "stall",
    "api",
    "temporal",
    "temporal-wiped",
    "postgres",
    "failover",
    "rolling",
    "read-only",
    "silence",
    "cut",
    "agent",
)
ENTRANCES = ("runs", "ag-ui", "a2a", "mcp", "calls")
SINGLE_CALL_ENTRANCES = ("mcp", "calls")

_FATES = ("free",) * 6 + ("approved", "approved", "edited", "rejected", "denied")


@dataclass(frozen=True)
class Tool:
    executor: str
    fates: tuple[str, ...] = _FATES
    entrances: tuple[str, ...] = ENTRANCES
    is_idempotent: bool = False


TOOLS = {
    "pay": Tool("MCP"),
    "reserve": Tool("MCP", is_idempotent=True),
    "spend": Tool("MCP under a total", ("limited",)),
    "publish": Tool("MCP with OAuth"),
    "post": Tool("HTTP"),
    "notify": Tool("callback"),
    "print": Tool("caller", entrances=("calls",)),
    "show": Tool("client", ("free", "free", "approved", "rejected", "denied"), ("ag-ui",)),
    "memory_store": Tool("memory", ("free", "free", "denied"), is_idempotent=True),
    "hand_over": Tool("delegation", entrances=("runs", "ag-ui", "a2a")),
}
"""`hand_over` is called by a sub-agent, to which the agent delegates."""


@dataclass(frozen=True)
class Call:
    ref: str
    tool: str
    fate: str
    seconds: float
    account: str = ""

    @property
    def arguments(self):
        if self.tool == "memory_store":
            return {"content": self.fate, "entity": self.ref, "scope": "user"}
        amount = AMOUNTS[self.fate]
        return {"ref": self.ref, "amount": amount, "seconds": self.seconds, "account": self.account}

    @property
    def allowed_arguments(self):
        """The only ones with which it may reach the tool, if any."""
        if self.fate in ("rejected", "denied"):
            return None
        return self.arguments | ({"amount": EDITED_AMOUNT} if self.fate == "edited" else {})

    @property
    def needs_approval(self):
        return self.fate in ("approved", "edited", "rejected")


@dataclass(frozen=True)
class Run:
    name: str
    entrance: str
    calls: tuple[Call, ...]
    cancel: str | None = None
    """When the requester cancels: once `asked`, or while the tool is `writing`."""


@dataclass(frozen=True)
class Wave:
    """A share of the runs. The fault strikes as they begin."""

    runs: list[Run]
    fault: str
    down_for: float


def waves(seed, runs, faults, rounds, tools):
    random = Random(seed)
    order = [fault for _ in range(rounds) for fault in random.sample(faults, len(faults))]
    # Runs take the pairs in turn, so that even a few runs cover all tools and entrances.
    pairs = [
        (tool, ENTRANCES[(at + turn) % 5]) for turn in range(5) for at, tool in enumerate(tools)
    ]
    pairs = [
        (tool, entrance if entrance in (its := TOOLS[tool].entrances) else random.choice(its))
        for tool, entrance in pairs
    ]
    planned = [_run(random, number, *pairs[number % len(pairs)], tools) for number in range(runs)]
    ends = [runs * number // len(order) for number in range(len(order) + 1)]
    return [
        Wave(planned[ends[at] : ends[at + 1]], fault, random.uniform(0, 3))
        for at, fault in enumerate(order)
    ]


def bait(number):
    """A run whose first write is held at the tool while a fault strikes."""
    name, fate = f"bait-{number}", ("free", "approved")[number % 2]
    beside = Call(f"{name}/1", "reserve", fate, 1)  # an idempotent write is hit too
    return Run(name, "runs", (Call(f"{name}/0", "pay", fate, 0.2), beside))


def _run(random, number, tool, entrance, tools):
    name, account = f"run-{number}", f"account-{number // RUNS_TO_AN_ACCOUNT}"
    is_first = number < len(tools)
    if (tool, entrance) in (("pay", "runs"), ("post", "runs")) and not is_first:
        cancel = random.choice([None, "asked", "writing"])
        if cancel:
            fate = "approved" if cancel == "asked" else "free"
            return Run(name, entrance, (Call(f"{name}/0", tool, fate, 1),), cancel)
    chosen = [tool]
    if entrance not in SINGLE_CALL_ENTRANCES:
        others = [each for each in tools if each != tool and entrance in TOOLS[each].entrances]
        if tool == "spend":
            chosen *= 3  # one more than fits, side by side
        elif others and random.random() < 0.25:
            chosen.append(random.choice(others))
    calls = tuple(
        Call(
            f"{name}/{position}",
            each,
            TOOLS[each].fates[0] if is_first else random.choice(TOOLS[each].fates),
            round(random.uniform(0, 0.4), 2),
            account,
        )
        for position, each in enumerate(chosen)
    )
    return Run(name, entrance, calls)
