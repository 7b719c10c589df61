"""Assembles the Slack channel, which both sends messages and takes votes."""

from functools import partial

from orchestrator.engine.commands.resolve import SurfaceResolver
from orchestrator.operations.notifications.slack.erasure import blank_erased
from orchestrator.operations.notifications.slack.presses import Presses
from orchestrator.operations.notifications.slack.resources import SlackApps
from orchestrator.operations.notifications.slack.sender import SlackSender
from orchestrator.operations.notifications.slack.socket_mode import SocketMode
from orchestrator.operations.notifications.slack.web_api import WebApi
from orchestrator_cli.wiring.common import Common
from orchestrator_cli.wiring.jobs import Job


class Slack:
    def __init__(self, common: Common):
        self._common = common
        self._api = WebApi(common.http)
        self.apps = SlackApps(common.keyring, SlackSender(common.database, self._api))

    def presses(self, resolver: SurfaceResolver) -> Presses:
        return Presses(self._common.database, self.apps, self._api, resolver)

    def jobs(self, presses: Presses) -> list[Job]:
        database, notifications = self._common.database, self._common.notifications
        return [
            Job(1, SocketMode(database, notifications, self.apps, self._api, presses).run),
            Job(5, partial(blank_erased, database, self.apps, self._api)),
        ]
