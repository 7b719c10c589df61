"""A local activity holds back its workflow's signals and timers for as long as it waits."""

from dataclasses import replace

import pytest
from temporalio.testing import ActivityEnvironment

from activities.steps import Steps


class RecordingLeases:
    def has_attempt(self, key):
        return False

    async def run(self, key, step, seconds=None):
        self.seconds = seconds


@pytest.mark.parametrize(("is_alone", "is_brief"), [(False, True), (True, False)])
async def test_a_step_with_others_beside_it_holds_them_back_for_under_a_second(is_alone, is_brief):
    environment, leases = ActivityEnvironment(), RecordingLeases()
    environment.info = replace(environment.info, is_local=True)

    await environment.run(Steps(leases).run, "key", None, is_alone=is_alone)

    assert (leases.seconds < 1) == is_brief
