"""Measures the memory and connections of the processes that the faults spare until the end."""

from collections import defaultdict
from contextlib import suppress
from statistics import median

import psutil

MIN_RUNS = 1000
"""With fewer, a process is still filling its caches and pools at the end."""
MEMORY, DESCRIPTORS = "MB of memory", "open connections and files"
# The last quarter of the runs may need this many times what the second did, and this much more.
ALLOWED = {MEMORY: (1.1, 0), DESCRIPTORS: (1.25, 10)}


class Gauges:
    def __init__(self, spared, runs):
        self._processes = {each.arguments[0]: psutil.Process(each.process.pid) for each in spared}
        self._runs = runs
        self._samples = defaultdict(lambda: [[], [], [], []])

    def read(self, runs_begun):
        quarter = min(3, 4 * runs_begun // self._runs)
        for name, process in self._processes.items():
            with suppress(psutil.NoSuchProcess):
                self._samples[name, MEMORY][quarter].append(process.memory_info().rss / 1e6)
                self._samples[name, DESCRIPTORS][quarter].append(process.num_fds())

    def medians(self):
        """For each process and measure, the median in each quarter of the runs."""
        return {
            measured: [median(quarter) for quarter in quarters]
            for measured, quarters in self._samples.items()
            if all(quarters)
        }
