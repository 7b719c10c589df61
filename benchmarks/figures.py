"""Summing up timings, and holding them against their targets."""

import statistics
from collections.abc import Sequence


def summary(samples: Sequence[float]) -> str:
    """The median, the middle half as its spread, and the 99th percentile."""
    cuts = statistics.quantiles(samples, n=100, method="inclusive")
    return f"{cuts[49]:8.1f}   {f'{cuts[24]:.1f} to {cuts[74]:.1f}':>18}   {cuts[98]:8.1f}"


def heading(title: str) -> None:
    print(f"\n{title:46}{'median':>8}   {'middle half':>18}   {'p99':>8}", flush=True)


def row(name: str, samples: Sequence[float]) -> None:
    print(f"  {name:44}{summary(samples)}", flush=True)


def verdict(what: str, figure: float, *, at_most: float | None = None, at_least: float = 0) -> None:
    met = figure >= at_least and (at_most is None or figure <= at_most)
    target = f"at least {at_least:g}" if at_most is None else f"at most {at_most:g}"
    print(f"  {'met   ' if met else 'MISSED'} {what}: {figure:.2f}, {target}", flush=True)
