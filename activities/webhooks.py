from temporalio import activity

from orchestrator.domain import temporal as names
from orchestrator.domain.temporal import Step
from orchestrator.webhooks.courier import Courier


class WebhookActivities:
    def __init__(self, courier: Courier):
        self._courier = courier

    @activity.defn(name=names.ATTEMPT_DELIVERY)
    async def attempt_delivery(self, delivery_id: str) -> Step:
        return await self._courier.attempt(delivery_id)
