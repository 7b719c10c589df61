from tests.operations.telemetry.test_telemetry import SCRAPER, scrape, spans_of
from tests.support.agents import Gate, say
from tests.support.deployment import Deployment
from tests.support.processes import Program
from tests.support.stack import connected


def test_a_killed_workers_successor_completes_the_trace(tmp_path, agents, collector):
    gate = Gate()
    agent = agents.add(lambda _: say("Done") if len(agent.headers) > 1 else [gate])
    with Deployment(tmp_path) as deployment:
        deployment.settings |= {
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            "ORCHESTRATOR_METRICS_TOKEN": SCRAPER,
        }
        admin = deployment.operator(deployment.start("api"))
        worker = Program("worker", "--health-port", 0, **deployment.settings)
        deployment.enter_context(worker)
        admin.post("/api/agents", {"name": "agent", "agUiUrl": agent.url})
        run = admin.run(wait=0)
        gate.wait_reached()

        worker.kill()
        worker.start()
        admin.ended(run)

        root, lost, retried = spans_of(admin, run)
        with connected(worker.url, None) as stranger:
            stranger.get("/metrics", expect=401)
            measured = scrape(stranger)
        worker.stop()  # which sends what is left

    assert (lost["error"], retried["error"]) == ("interrupted", None)
    assert [h["traceparent"].split("-")[2] for h in agent.headers] == [
        lost["spanId"],
        retried["spanId"],
    ]
    exported = {span.span_id.hex() for span in collector.spans(run["traceId"], 3)}
    assert exported == {span["spanId"] for span in (root, lost, retried)}
    assert measured["segment_duration_seconds_count", "failed"] == 1
    assert measured["queue_delay_seconds_count", "next_segment"] >= 1
