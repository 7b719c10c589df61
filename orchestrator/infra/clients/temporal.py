"""Starts, signals and inspects Temporal workflows by name."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from enum import Enum, auto

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.common import Priority, WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from orchestrator.domain.temporal import TASK_QUEUE, WORKFLOW_TASK_TIMEOUT, WORKFLOW_VERSIONS

_RPC_TIMEOUT = timedelta(seconds=5)
_VERSION = "version"
_RUNNING = (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.CONTINUED_AS_NEW)


class WorkflowState(Enum):
    RUNNING = auto()
    COMPLETED = auto()
    BROKEN = auto()
    """It failed, timed out or was terminated, or it began under an earlier version."""
    MISSING = auto()


class Workflows:
    def __init__(self, client: Client):
        self.client = client

    async def start(
        self, workflow: str, workflow_id: str, argument: object, tenant_id: str = ""
    ) -> None:
        """Starts a workflow, and is safe to repeat.

        Tenants share a backlog fairly. Activities and child workflows inherit the fairness key.
        """
        # A fairness key is limited to 64 bytes, and a tenant's id can be longer.
        turns = Priority(fairness_key=hashlib.sha256(tenant_id.encode()).hexdigest()[:16])
        with suppress(WorkflowAlreadyStartedError):
            await self.client.start_workflow(
                workflow,
                argument,
                id=workflow_id,
                task_queue=TASK_QUEUE,
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                task_timeout=WORKFLOW_TASK_TIMEOUT,
                priority=turns,
                memo={_VERSION: WORKFLOW_VERSIONS.get(workflow, 1)},
                request_eager_start=True,
                rpc_timeout=_RPC_TIMEOUT,
            )

    async def signal(self, workflow_id: str, signal: str, *arguments: str) -> bool:
        """Returns False if the workflow has ended or has not started."""
        with _unless_not_found():
            handle = self.client.get_workflow_handle(workflow_id)
            await handle.signal(signal, args=arguments, rpc_timeout=_RPC_TIMEOUT)
            return True
        return False

    async def terminate(self, workflow_id: str) -> None:
        with _unless_not_found():
            await self.client.get_workflow_handle(workflow_id).terminate(rpc_timeout=_RPC_TIMEOUT)

    async def state(self, workflow_id: str) -> WorkflowState:
        with _unless_not_found():
            handle = self.client.get_workflow_handle(workflow_id)
            found = await handle.describe(rpc_timeout=_RPC_TIMEOUT)
            if found.status is WorkflowExecutionStatus.COMPLETED:
                return WorkflowState.COMPLETED
            version = await found.memo_value(_VERSION, 1)
            if found.status in _RUNNING and version >= WORKFLOW_VERSIONS.get(
                found.workflow_type, 1
            ):
                return WorkflowState.RUNNING
            return WorkflowState.BROKEN
        return WorkflowState.MISSING

    async def is_reachable(self) -> bool:
        """Asks about our namespace, since Temporal Cloud refuses an API key gRPC's health check."""
        request = DescribeNamespaceRequest(namespace=self.client.namespace)
        try:
            await self.client.workflow_service.describe_namespace(request, timeout=_RPC_TIMEOUT)
        except RPCError as error:
            # A rate limit holds for every process, and must not take them all out of service.
            return error.status == RPCStatusCode.RESOURCE_EXHAUSTED
        return True


@contextmanager
def _unless_not_found() -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
