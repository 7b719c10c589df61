import { Ban, Pause, Play } from "lucide-react";
import { useState } from "react";
import { api } from "../../api/client";
import { useMe } from "../../shell/me";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { Failure } from "../../ui/states";
import type { Run } from "./figures";
import { Retry } from "./Retry";

export function Controls({ run }: { run: Run }) {
  const me = useMe();
  const [asking, setAsking] = useState(false);
  const pause = api.useMutation("post", "/api/runs/{id}/pause");
  const resume = api.useMutation("post", "/api/runs/{id}/resume");
  const cancel = api.useMutation("post", "/api/runs/{id}/cancel");
  // Auditors, and an agent's developer, can see runs that they may not control.
  const onlyWatches = run.contentWithheld || (me.has("auditor") && !me.has("admin") && run.userId !== me.id);
  if (onlyWatches) return null;
  if (run.status === "failed") return <Retry run={run} />;
  if (run.finishedAt || run.cancelRequested) return null;

  const path = { params: { path: { id: run.id } } };
  const isPaused = run.status === "paused";
  const toggle = isPaused ? resume : pause;
  return (
    <>
      <Failure error={toggle.error} />
      <Button disabled={run.status === "queued"} onClick={() => toggle.mutate(path)}>
        {isPaused ? <Play aria-hidden /> : <Pause aria-hidden />}
        {isPaused ? "Resume" : "Pause"}
      </Button>
      <Button kind="danger" onClick={() => setAsking(true)}>
        <Ban aria-hidden /> Cancel
      </Button>
      {asking && (
        <Dialog title="Cancel this run?" onClose={() => setAsking(false)}>
          <p>
            Every run of its delegation tree ends, and open requests are withdrawn. A write that has begun finishes
            first, and nothing is undone.
          </p>
          <Failure error={cancel.error} />
          <div className="row">
            <Button kind="danger" disabled={cancel.isPending} onClick={() => cancel.mutate(path)}>
              Cancel the run
            </Button>
            <Button onClick={() => setAsking(false)}>Keep it</Button>
          </div>
        </Dialog>
      )}
    </>
  );
}
