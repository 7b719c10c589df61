"""What the runs will do and when the faults will strike. All of it follows from the seed."""

from dataclasses import dataclass
from random import Random

APPROVERS = ("first", "second")
FREE_UP_TO, DENIED_ABOVE = 100, 1000
AMOUNTS = {"free": 50, "approved": 500, "edited": 600, "rejected": 700, "denied": 5000}
EDITED_AMOUNT = 300
FAULTS = (
    "worker",
    "stall",
    "api",
    "temporal",
    "temporal-wiped",
    "postgres",
    "rolling",
    "read-only",
    "silence",
    "agent",
)


@dataclass(frozen=True)
class Call:
    ref: str
    tool: str
    fate: str
    seconds: float

    @property
    def arguments(self):
        return {"ref": self.ref, "amount": AMOUNTS[self.fate], "seconds": self.seconds}

    @property
    def allowed_arguments(self):
        """The only ones with which it may reach the tool, if any."""
        if self.fate in ("rejected", "denied"):
            return None
        return self.arguments | ({"amount": EDITED_AMOUNT} if self.fate == "edited" else {})


@dataclass(frozen=True)
class Run:
    name: str
    calls: tuple[Call, ...]
    cancel: str | None
    """When the requester cancels: once `asked`, or while the tool is `writing`."""
    starts_after: float


@dataclass(frozen=True)
class Wave:
    """Runs that start together. The fault strikes while the write `bait` is with the tool."""

    runs: list[Run]
    fault: str
    bait: str
    strikes_after: float
    down_for: float
    api: int


def waves(seed, runs, faults, apis):
    random = Random(seed)
    faults = random.sample(faults, len(faults))
    planned = []
    for number, fault in enumerate(faults):
        first, *others = (f"run-{n}" for n in range(number, runs, len(faults)))
        bait = Call(f"{first}/0", "pay", random.choice(["free", "approved"]), 0.2)
        beside = Call(f"{first}/1", "reserve", bait.fate, 2)  # an idempotent write is hit too
        its_runs = [Run(first, (bait, beside), None, random.uniform(0, 2))]
        its_runs += [_run(random, name) for name in others]
        timing = random.uniform(0, 1), random.uniform(0, 3)
        planned.append(Wave(its_runs, fault, bait.ref, *timing, random.randrange(apis)))
    return planned


def _run(random, name):
    cancel = random.choices([None, "asked", "writing"], [8, 1, 1])[0]
    fates = {
        None: ["free", "free", "approved", "approved", "edited", "rejected", "denied"],
        "asked": ["approved"],
        "writing": ["free"],
    }[cancel]
    calls = tuple(
        Call(
            f"{name}/{position}",
            random.choice(["pay", "pay", "pay", "reserve"]),
            random.choice(fates),
            round(random.uniform(0.2, 1.5), 2),
        )
        for position in range(random.choice([1, 1, 2]))
    )
    return Run(name, calls, cancel, random.uniform(0, 2.5))
