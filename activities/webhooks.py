"""The activity of the webhook delivery workflow."""

from temporalio import activity

from orchestrator.domain import temporal as names
from orchestrator.domain.temporal import ActivityResult
from orchestrator.operations.notifications.sender import DeliverySender


class WebhookActivities:
    def __init__(self, sender: DeliverySender):
        self._sender = sender

    @activity.defn(name=names.ATTEMPT_DELIVERY)
    async def attempt_delivery(self, delivery_id: str) -> ActivityResult:
        return await self._sender.attempt(delivery_id)
