import asyncio

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest, PollWorkflowTaskQueueRequest
from temporalio.client import Client

from orchestrator.domain.temporal import TASK_QUEUE
from orchestrator.infra.clients.temporal import Workflows
from orchestrator_cli.embedded import embedded_servers

FLOOD = 60
WORKFLOW = TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW


async def test_a_tenant_does_not_wait_behind_anothers_backlog(tmp_path):
    with embedded_servers(tmp_path, postgres=False, temporal=True) as servers:
        client = await Client.connect(servers.temporal_address)
        workflows = Workflows(client)
        for number in range(FLOOD):
            await workflows.start("Run", f"flood-{number}", None, "flooding" * 16)
        await workflows.start("Run", "quiet", None, "quiet")
        queue = {"namespace": "default", "task_queue": TaskQueue(name=TASK_QUEUE)}
        describe = DescribeTaskQueueRequest(**queue, task_queue_type=WORKFLOW, report_stats=True)
        service, backlog = client.workflow_service, 0
        while backlog <= FLOOD:  # Temporal queues a task some time after it accepts the start
            backlog = (await service.describe_task_queue(describe)).stats.approximate_backlog_count
            await asyncio.sleep(0.1)

        poll = PollWorkflowTaskQueueRequest(**queue)
        served = []
        while "quiet" not in served:
            task = await service.poll_workflow_task_queue(poll)
            served.append(task.workflow_execution.workflow_id)

    assert len(served) <= 2
