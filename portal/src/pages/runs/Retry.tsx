import { RotateCw } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { api } from "../../api/client";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { Failure } from "../../ui/states";
import type { Run } from "./figures";

export function Retry({ run }: { run: Run }) {
  const navigate = useNavigate();
  const [asking, setAsking] = useState(false);
  const retry = api.useMutation("post", "/api/runs/{id}/retry");
  if (run.retriedAs || run.parentRunId || run.evaluationId || run.erased || run.protocol === "call") return null;

  const start = () => void retry.mutateAsync({ params: { path: { id: run.id } } }).then(({ id }) => navigate(`/runs/${id}`), () => undefined);
  return (
    <>
      <Button onClick={() => setAsking(true)}>
        <RotateCw aria-hidden /> Retry
      </Button>
      {asking && (
        <Dialog title="Retry this run?" onClose={() => setAsking(false)}>
          <p>A new run goes on from where this one stopped, for the same user. It keeps the results of the calls that were made, and repeats none.</p>
          <Failure error={retry.error} />
          <div className="row">
            <Button kind="primary" disabled={retry.isPending} onClick={start}>
              Retry the run
            </Button>
            <Button onClick={() => setAsking(false)}>Not now</Button>
          </div>
        </Dialog>
      )}
    </>
  );
}
