"""Checks the facts that a simulated explanation is told to assume."""

from decimal import Decimal

from orchestrator.domain.errors import Invalid
from orchestrator.domain.facts import Facts
from orchestrator.governance.policy.snapshot import PolicySnapshot


def assumed_facts(snapshot: PolicySnapshot, given: Facts) -> Facts:
    """Gives each total its own type, since JSON writes a sum of 998 just like a count."""
    totals: dict[str, int | Decimal] = {}
    for name, value in given.totals.items():
        if (total := snapshot.totals.get(name)) is None:
            known = ", ".join(sorted(snapshot.totals)) or "none"
            raise Invalid(f"facts.totals: no total is named {name!r}. The totals are: {known}.")
        if total.sum is None and not isinstance(value, int):
            raise Invalid(f"facts.totals: {name!r} counts calls, so give it an integer.")
        totals[name] = value if total.sum is None else Decimal(value)
    return given.model_copy(update={"totals": totals})
