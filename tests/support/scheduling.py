"""A pytest plugin that orders the tests, and picks those of `make test-quick`."""

import gc
import os
import re

import pytest
from xdist.scheduler import LoadFileScheduling

# Each of these keeps a small machine busy by itself, so one worker runs them one after another.
_CROWDS = (
    "chaos/",
    "api/generated/",
    "api/test_large_requests",
    "api/test_waiting_calls_limit",
    "deployment/test_racing_totals",
    "engine/calls/test_transitions",
    "engine/turns/test_many_slow_runs",
    "governance/policy/test_stop_during_apply",
)
# These take longest, so they start first and the other tests fill the time.
_LONGEST_FIRST = (*_CROWDS, "deployment/test_faults", "deployment/", "compatibility/")
_MAX_WORKERS = 8
# The quick run has these end-to-end tests, beside all tests that start no process.
_SMOKE = ("engine/turns/test_turn.py", "engine/gateway/test_approvals.py")
_STARTS_PROCESSES = re.compile(r"subprocess|Program\(|Deployment\(|embedded_servers|ToolServer")
_NEVER_QUICK = ("chaos/", "cli/", "compatibility/", "deployment/", "portal/", "sdk/")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run only the quick tests")


def pytest_xdist_auto_num_workers():
    """One for each core, and one to use the time in which another waits. More only slow each test,
    and each brings servers of its own."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores + 1, _MAX_WORKERS)


class _ByFile(LoadFileScheduling):
    def _split_scope(self, nodeid):
        is_crowd = nodeid.removeprefix("tests/").startswith(_CROWDS)
        return "crowds" if is_crowd else super()._split_scope(nodeid)


@pytest.hookimpl(tryfirst=True)
def pytest_xdist_make_scheduler(config, log):
    return _ByFile(config, log)


def pytest_ignore_collect(collection_path, config):
    folder = f"{collection_path.relative_to(config.rootpath)}/".removeprefix("tests/")
    return (config.getoption("quick") and folder in _NEVER_QUICK) or None


def pytest_collection(session):
    gc.disable()  # collecting imports a great deal, and none of it is garbage


def pytest_collection_finish():
    gc.freeze()
    gc.enable()


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        items[:] = filter(_is_quick, items)
    items.sort(key=_rank)


def _path(item):
    return item.nodeid.removeprefix("tests/")


def _rank(item):
    ranks = (n for n, start in enumerate(_LONGEST_FIRST) if _path(item).startswith(start))
    return next(ranks, len(_LONGEST_FIRST))


def _is_quick(item):
    if _path(item).startswith(_SMOKE):
        return True
    return "serve" not in item.fixturenames and not _STARTS_PROCESSES.search(item.path.read_text())
